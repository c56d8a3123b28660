import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed
from tests.conformance import conformance

test_conformance = conformance(
    st.builds(ge.FieldReducer, remove=st.sampled_from(["n", "GEOMETRY, v", ["TRACK_ID"]]))
)


def test_a_field_takes_its_tag_with_it():
    reduced = ge.definition_of(ge.FieldReducer(remove="TRACK_ID").process_batch(feed(speed=[1])))
    assert (list(reduced.fields), dict(reduced.tags), reduced.managed) == (["speed"], {}, True)


def test_a_misspelled_field():
    with pytest.raises(ValueError, match=r"FieldReducer: .*Did you mean 'speed'"):
        ge.FieldReducer(remove="sped").process_batch(feed(speed=[1]))
