import pandas as pd
import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import at, feed, values
from tests.conformance import conformance

test_conformance = conformance(
    st.builds(
        ge.FieldCalculator,
        st.sampled_from(
            ["10 / n", "v * 1000", "text + n", "time + n", "text", "n + ',' + v", "random() < 0.5"]
        ),
        st.sampled_from(["new", "n", "text"]),
        type=st.sampled_from([None, None, "Short", "Float", "String", "Geometry"]),
        definition=st.sampled_from([None, "Calculated"]),
    ),
    examples=25,
)


def test_an_existing_field_keeps_its_type_and_its_definition():
    result = ge.FieldCalculator("duration / 60000.0", "duration").process_batch(feed(duration=[90_000]))
    assert values(result["duration"]) == [1] and result["duration"].dtype == "Int64"
    assert not ge.definition_of(result).managed


def test_a_new_field_is_typed_tagged_and_named():
    calculator = ge.FieldCalculator(
        "day + 'T08:00Z'", "seen", type="Date", tag="TIME_START", definition="Dated"
    )
    result = calculator.process_batch(feed(day=["2024-05-01", "May Day"]))
    definition = ge.definition_of(result)
    assert values(result["seen"]) == [at(0), None]
    assert (definition.name, definition.tags["TIME_START"], definition.managed) == ("Dated", "seen", True)


def test_each_null_is_counted_and_explained():
    trips = feed(km=[10, 10, 90_000, 10], hours=pd.array([None, 0, 1, 2], "Int64"))
    run = ge.replay(ge.FieldCalculator("km / hours", "speed", type="Short"), trips)
    assert values(run.output["speed"]) == [None, None, None, 5]
    assert run.summary().loc["FieldCalculator", "null: not evaluated"] == 3
    assert "speed is null: hours is null" in run.explain(0)
    assert "km / hours has no value for km = 10, hours = 0" in run.explain(1)
    assert "90000 cannot be converted to Short" in run.explain(2)


def test_errors_name_the_node():
    with pytest.raises(ValueError, match=r"kmh: Cannot read the expression"):
        ge.FieldCalculator("speed *", "kmh", name="kmh")
    with pytest.raises(ValueError, match=r"FieldCalculator: .*cannot be converted to 'List'"):
        ge.FieldCalculator("1", "one", type="List")
    with pytest.raises(ValueError, match=r"FieldCalculator: .*Did you mean 'speed'"):
        ge.FieldCalculator("sped * 2", "double").process_batch(feed(speed=[1]))
