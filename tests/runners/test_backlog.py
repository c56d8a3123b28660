"""What Esri's page says of latency and a cold cache."""

import math

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import feed

TABLE = pd.DataFrame({"k": range(100), "v": range(100)})
# A hundred tracks that each report once a second, for half a minute.
FLEET = feed(id=list(range(100)) * 30, seconds=[n / 100 for n in range(3000)])


def run(latency, events=FLEET, **options):
    layer = ge.FeatureTable(TABLE, latency=latency)
    return ge.replay(ge.FieldEnricher(layer, "k", "id", "v", name="E", **options), events)


def test_twice_the_latency_halves_the_throughput():
    assert run("100ms").throughput("E") == 3000 / (100 * 0.1)
    assert run("200ms").throughput("E") == 150
    assert run(0).throughput("E") == math.inf


def test_a_cold_cache_builds_a_backlog_that_then_clears():
    queue = run("100ms").backlog("E").backlog
    assert queue.idxmax() == 999  # The hundredth request ends at 10 s, and the hits behind it take no time.
    assert queue.max() == 1000 - 99
    assert not queue[1000:].any()


def test_with_no_cache_the_backlog_never_clears():
    uncached = run("100ms", max_records=0)
    assert uncached.throughput("E") == 10
    assert uncached.backlog("E").backlog.iloc[-1] == 3000 - 299


def test_a_queue_worked_by_hand_and_a_prefix_of_it():
    whole = run(2, feed(id=[1, 2, 1, 1, 3], seconds=[0, 1, 1, 5, 9]))
    queue = whole.backlog("E")
    assert queue.delay.tolist() == [2, 3, 3, 0, 2]
    assert queue.backlog.tolist() == [1, 2, 3, 0, 1]
    for position in (0, 2):
        pd.testing.assert_frame_equal(ge.Run(whole._playback, position).backlog("E"), queue[:position])


def test_only_an_enricher_has_a_backlog():
    with pytest.raises(ValueError, match="not a FieldEnricher"):
        ge.replay(ge.EveryNth(2), FLEET).backlog("EveryNth")
