import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import Point

import geoevent_nb as ge
from tests.builders import at, feed, seconds_of, values
from tests.conformance import conformance

test_conformance = conformance(
    st.builds(ge.OrphanDetector, expire=st.sampled_from([None, "time"])), polls=True
)


def polls(*lists, name="Polls", start=0):
    frames = (pd.DataFrame({"id": list(ids)}) for ids in lists)
    return ge.Polls({at(start + 10 * turn): frame for turn, frame in enumerate(frames)}, name)


def orphans(out):
    gone = out[out.to_delete == 1]
    return list(zip(gone.id, seconds_of(gone), strict=True))


@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_each_track_is_orphaned_once_by_the_first_poll_that_lacks_it(batch_size):
    run = ge.replay(ge.OrphanDetector(), polls("abc", "ac", "ac", "", "b", "b"), batch_size=batch_size)
    assert orphans(run.output) == [("b", 10), ("a", 30), ("c", 30)]
    assert (run.output.to_delete == 0).sum() == 9
    assert run.cache("OrphanDetector").track_id.tolist() == ["b"]
    assert run.summary().loc["OrphanDetector", "orphaned"] == 3
    assert "track b is an orphan" in run.explain(4)


def test_events_and_batches_agree_on_polls():
    ge.check_processor(ge.OrphanDetector(), polls("abc", "ac", "", "b"))


def test_an_orphan_has_only_its_id_its_last_place_and_the_flag():
    detector = ge.OrphanDetector(flag="gone")
    detector.process_batch(feed(id=[7, 7], size=[1, 2], geometry=[Point(0, 0), Point(1, 1)]))
    assert detector.end_poll(at(1)) == []
    (orphan,) = detector.end_poll(at(9))
    assert dict(orphan) == {"id": 7, "size": None, "geometry": Point(1, 1), "gone": 1}
    assert orphan.received_time == at(9)
    assert detector.cache.empty


def test_expire_back_dates_a_field_and_adds_none():
    detector = ge.OrphanDetector(expire="expires")
    out = detector.process_batch(feed(id=["a"], expires=[at(999)]))
    assert (list(out.columns), values(out.expires)) == (["id", "expires", "received_time"], [at(999)])
    detector.end_poll(at(0))
    assert detector.end_poll(at(1))[0]["expires"] == pd.Timestamp("1970-01-01T00:00Z")


def test_one_feeds_poll_never_orphans_anothers_tracks():
    fires, floods = polls("ab", "ab", "a", name="Fires"), polls("a", "", name="Floods", start=5)
    detector = ge.OrphanDetector()
    service = ge.Service({name: detector | ge.Input(name, name=name) for name in ("Fires", "Floods")})
    run = ge.replay(service, fires, floods)
    assert (orphans(run["Fires"]), orphans(run["Floods"])) == ([("b", 20)], [("a", 15)])


def test_a_poll_that_never_ends_orphans_nothing():
    detector = ge.OrphanDetector()
    detector.process_batch(feed(id=["a", "b"]))
    detector.end_poll(at(1))
    detector.process_batch(feed(id=["a"], seconds=[10]))  # The connection broke here.
    assert detector.advance(at(3600)) == []
    detector.process_batch(feed(id=["a", "b"], seconds=[3600, 3600]))
    assert detector.end_poll(at(3600)) == []


def test_with_short_lived_tracks_the_cache_stays_the_size_of_one_poll():
    many = ge.Polls({at(turn): pd.DataFrame({"id": np.arange(500) + 500 * turn}) for turn in range(20)})
    run = ge.replay(ge.OrphanDetector(), many)
    assert (len(run.cache("OrphanDetector")), run.output.to_delete.sum()) == (500, 9500)
    assert run.node("OrphanDetector").counts["peak"] == 1000  # The last poll and the open one.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flag": "note"}, "already uses 'note'"),
        ({"expire": "note"}, "needs a Date field"),
        ({"expire": "note", "flag": "gone"}, "not both"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        ge.OrphanDetector(**options).process_batch(feed(id=["a"], note=["x"]))
