from pathlib import Path

import pytest

import geoevent_nb as ge

PAIR = Path(__file__).resolve().parents[3] / "shared" / "files" / "pair"
KEYS = {"vehicle_positions": "vehicle.vehicle.id", "trip_updates": "trip_update.vehicle.id"}


def joiner(**options):
    return ge.EventJoiner(*(part for side in KEYS.items() for part in side), **options)


@pytest.mark.parametrize(
    ("processor", "sides", "count"),
    [
        (joiner(), 2, 1381),
        (joiner(clear_after_join=False), 2, 7913),
        (joiner(cache_size=5), 2, 897),
        (joiner(cache_size=5, on_full="purge"), 2, 599),
        (ge.EventVolumeController(7), 1, 845),
        (ge.EventVolumeController(7, align="clock"), 1, 897),
    ],
)
def test_blue_line(processor, sides, count):
    feeds = [
        ge.read_feed(PAIR / f"mbta_{name}.csv", name, track_id=key, received="feed_timestamp", time=False)
        for name, key in list(KEYS.items())[:sides]
    ]
    assert len(ge.replay(processor, *feeds).output) == count
    ge.check_processor(processor, *feeds)
