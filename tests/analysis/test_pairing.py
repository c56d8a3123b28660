from collections import Counter

import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.analysis.differences import by_output
from geoevent_nb.model.clock import SECOND
from geoevent_nb.runners.stepping.playback import Playback
from geoevent_nb.runners.timeline import Timeline
from tests.builders import at, feed

DAY = Timeline([feed(id=list("abababab"), speed=[1, 2, 3, 4, 5, 6, 7, 8])])


def paired(service, one, other, **options):
    (differences,) = by_output(Playback(service, one), Playback(service, other), **options)
    return differences


def test_a_feed_that_lacks_rows_pairs_by_the_recorded_event():
    found = paired(ge.EveryNth(2), DAY, DAY.without(np.array([0])))
    lost, false = found.a.recorded[found.missing], found.b.recorded[found.extra]
    assert found.positions.tolist() == sorted([*lost, *false]) and set(found.positions) <= {0, 2, 4, 6}
    assert len(lost) == 2 and len(false) > 0 and not len(found.changed)
    assert set(found.a.track_ids(found.missing)) == {"a"}
    assert found.frame()["position"].tolist() == found.positions.tolist()


def test_an_event_pairs_wherever_it_now_stands_and_its_repeat_is_extra():
    order = np.array([1, 2, 3, 0, 4, 5, 3, 6, 7])
    found = paired(ge.NoOperation(), DAY, DAY.rearranged(order, np.maximum.accumulate(DAY.clock[order])))
    assert (found.count, found.b.recorded[found.extra].tolist()) == (1, [3])


def test_rearranging_twice_keeps_the_recorded_positions_and_the_ends_of_polls():
    assert DAY.without(np.array([0])).without(np.array([1, 6])).recorded.tolist() == [1, 3, 4, 5, 6]
    seen = {at(0): ["a", "b"], at(10): ["a"], at(20): ["a", "b"]}
    polls = Timeline([ge.Polls({time: pd.DataFrame({"id": ids}) for time, ids in seen.items()})])
    assert [end.after for end in polls.without(np.array([1, 4])).poll_ends] == [1, 2, 3]


def test_a_timer_pairs_by_track_and_nearest_time():
    day = Timeline([feed(id=list("abaabab"), seconds=[0, 0, 5, 100, 100, 300, 300])])
    alarms = ge.TrackGapDetector(30, check_every=1) | ge.Filter("gap = true")
    cleaned = day.without(np.array([2]))
    exactly = paired(alarms, day, cleaned)
    assert (len(exactly.a), len(exactly.missing), len(exactly.extra)) == (4, 1, 1)
    nearly = paired(alarms, day, cleaned, nearest=True)
    assert nearly.count == 1 and nearly.a.track_ids(nearly.changed).tolist() == ["a"]
    assert not paired(alarms, day, cleaned, nearest=True, ignoring=[each.field for each in nearly.unequal])
    assert paired(alarms, day, cleaned, nearest=4 * SECOND).count == 2


def test_a_track_id_is_never_ignored():
    renamed = ge.FieldCalculator("'c'", "id")
    (found,) = by_output(Playback(ge.NoOperation(), DAY), Playback(renamed, DAY), ignoring=["id"])
    assert len(found.missing) == len(found.extra) == 8


class Copies(ge.Processor):
    def __init__(self, labels):
        self.labels = labels

    def handle(self, event):
        for track, label in self.labels[event["speed"] - 1]:
            yield {**event, "id": track, "speed": label}


@pytest.mark.parametrize("seed", range(8))
def test_what_is_taken_out_and_put_in_is_found_however_many_rows_an_event_has(seed):
    random = np.random.default_rng(seed)
    rows = [[(str(random.integers(2)), n) for n in range(random.choice([0, 1, 3, 60]))] for _ in range(8)]
    kept = [[row for row in each if random.random() < 0.8] for each in rows]
    more = [[*each, ("new", 0)] if random.random() < 0.5 else each for each in kept]
    (found,) = by_output(Playback(Copies(rows), DAY), Playback(Copies(more), DAY))
    lost = Counter((at, row) for at, each in enumerate(rows) for row in each if row not in kept[at])
    events = (found.a.event(row) for row in found.missing)
    assert (
        Counter(zip(found.a.recorded[found.missing], ((e["id"], e["speed"]) for e in events), strict=True))
        == lost
    )
    assert list(found.b.track_ids(found.extra)) == ["new"] * sum(("new", 0) in each for each in more)
    assert not len(found.changed)
