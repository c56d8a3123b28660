import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, values
from tests.conformance import conformance

test_conformance = conformance(
    st.builds(
        ge.RegexCalculator,
        st.sampled_from(["text", "${v}", "TRACK_ID"]),
        st.sampled_from(["[0-9]+", "^.{0,2}"]),
        st.sampled_from([None, "new"]),
        type=st.sampled_from([None, "Integer"]),
    )
)


def test_the_first_match_replaces_the_value():
    result = ge.RegexCalculator("${word}", "^.{0,5}").process_batch(feed(word=["AlphaBeta", "Pi", None]))
    assert values(result["word"]) == ["Alpha", "Pi", None]


def test_no_match_is_null():
    run = ge.replay(
        ge.RegexCalculator("flight", "[0-9]+", "number", type="Long"), feed(flight=["A12B3", "AB"])
    )
    assert values(run.output["number"]) == [12, None]
    assert "nothing in 'AB' matches [0-9]+" in run.explain(1)


def test_a_broken_pattern():
    with pytest.raises(ValueError, match=r"RegexCalculator: '\[0-9' is not a regular expression"):
        ge.RegexCalculator("flight", "[0-9")
