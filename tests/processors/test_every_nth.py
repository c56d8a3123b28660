from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed
from tests.conformance import conformance

test_conformance = conformance(st.builds(ge.EveryNth, st.integers(1, 4)))


def test_each_track_has_its_own_count():
    run = ge.replay(ge.EveryNth(3), feed(id=list("aabaabbab")))
    assert run.sources().tolist() == [0, 2, 4, 8]
    assert "the next to pass is 4" in run.explain(1)
