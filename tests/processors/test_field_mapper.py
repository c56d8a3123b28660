import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, values
from tests.conformance import conformance

MAPPERS = [
    ge.FieldMapper(definition="Renamed"),
    ge.FieldMapper(
        {"track": "TRACK_ID", "shape": "geometry", "again": "id"},
        definition="One",
        types={"track": "String", "again": "String"},
    ),
    ge.FieldMapper(
        {"twice": "n * 2", "nothing": None, "when": "time"}, types={"nothing": "Long", "when": "Long"}
    ),
    ge.FieldMapper(types={"text": "Double", "v": "Short", "n": "Long"}, tags={"KIND": "text"}),
]
test_conformance = conformance(st.sampled_from(MAPPERS), examples=20)


def test_tags_follow_their_fields_and_the_result_is_not_managed():
    chain = ge.FieldReducer(remove="x") | ge.FieldMapper({"truck": "id", "kph": "speed"}, definition="Out")
    definition = ge.definition_of(chain.process_batch(feed(speed=[1], x=[2])))
    assert (definition.name, list(definition.fields)) == ("Out", ["truck", "kph"])
    assert (dict(definition.tags), definition.managed) == ({"TRACK_ID": "truck"}, False)


def test_a_failed_conversion_is_null_and_counted():
    run = ge.replay(ge.FieldMapper(types={"speed": "Long"}), feed(speed=["7", "fast", None]))
    assert values(run.output["speed"]) == [7, None, None]
    assert run.output["speed"].dtype == "Int64"
    assert run.summary().loc["FieldMapper", "null: no value"] == 1
    assert "'fast' is not a Long" in run.explain(1)


def test_nested_values_and_dates_as_milliseconds():
    mapper = ge.FieldMapper({"stop": "stops[0].name", "ms": "received_time"}, types={"ms": "Long"})
    mapped = mapper.process_batch(feed(stops=[[{"name": "Pier"}], []]))
    assert values(mapped["stop"]) == ["Pier", None]
    assert mapped["ms"].tolist() == [1714550400000, 1714550401000]


def test_a_mapping_written_backwards():
    with pytest.raises(ValueError, match=r"backwards.*\{'kph': 'speed'\}"):
        ge.FieldMapper({"speed": "kph"}).process_batch(feed(speed=[1]))
