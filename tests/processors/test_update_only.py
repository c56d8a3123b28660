import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import at, feed
from tests.conformance import conformance, feeds


def out_of_order(frames):
    return [
        f.assign(time=(f["time"] - pd.to_timedelta(f["n"], unit="s")).where(f["v"].notna())) for f in frames
    ]


test_conformance = conformance(st.builds(ge.UpdateOnly), (feeds() | feeds(("A", "B"))).map(out_of_order))


def reports(times, **columns):
    return feed(time=[pd.NaT if np.isnan(time) else at(time) for time in times], **columns)


def test_only_a_later_time_passes():
    run = ge.replay(ge.UpdateOnly(), reports([5, 5, 3, 4, np.nan, 1, 6, 9], id=[*"aaaaaba", None]))
    assert run.sources().tolist() == [0, 5, 6]
    counts = run.summary().iloc[0]
    assert [counts[f"dropped: {why}"] for why in ("not later", "no time", "no track id")] == [3, 1, 1]
    assert "08:00:04, is before the latest of track a, 2024-05-01 08:00:05" in run.explain(3)
    assert run.cache("UpdateOnly").values.tolist() == [["a", at(6)], ["b", at(1)]]


def test_definitions_share_a_track():
    node = ge.UpdateOnly()
    assert [len(node.process_batch(reports([5], name=name))) for name in "AB"] == [1, 0]
    assert [memory.words for memory in list(node.remembers("B", "T1"))] == ["latest 2024-05-01 08:00:05"]
    assert list(node.remembers("A", "other")) == []


def test_it_needs_a_time():
    with pytest.raises(ValueError, match="no TIME_START tag"):
        ge.replay(ge.UpdateOnly(), feed(v=[1]))
