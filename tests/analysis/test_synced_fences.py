"""The traps of fences from a feed, each beside a sound neighbour."""

import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import EveryOther, fixed_finding, found
from tests.builders import feed


def boats(name, xs, id, every=10, start=0):
    """Each step of 1 is 111 m."""
    seconds = [start + every * number for number in range(len(xs))]
    return feed(name, seconds=seconds, id=id, geometry=[shapely.Point(5, 50 + x / 1000) for x in xs])


def near_tugs(**options):
    return ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(300), **options)


def inside(fences):
    return ge.Input("Ferries") | ge.Filter(ge.spatial("inside", fences))


PASSING_TUG = boats("Tugs", range(-8, 9, 2), "tug")
PARKED_FERRY = boats("Ferries", [0] * 9, "ferry", start=1)


@pytest.mark.parametrize("ids", [["a", "b"], [1, 2]])
def test_a_track_is_inside_its_own_fence(ids):
    both = boats("Boats", [0, 20, 0, 18, 0, 1], ids * 3)
    fences = ge.Geofences.synced(ge.BufferCreator(300), expire=60)
    finding = fixed_finding("own-fence", ge.Filter(ge.spatial("inside", fences)), both)
    assert list(finding.positions) == [2, 3, 4]
    assert ge.replay(finding.fixed, both).sources().tolist() == [5]


def test_a_track_is_not_outside_its_own_fence():
    fences = ge.Geofences.synced(ge.BufferCreator(300), expire=60)
    alone = ge.Filter(ge.spatial("outside", fences, match="all"))
    [finding] = found("own-fence", alone, boats("Boats", [0, 20, 0, 20], ["a", "b"] * 2))
    assert (list(finding.positions), finding.fixed) == ([2, 3], None)


def test_a_namesake_in_another_feed_is_not_the_track_itself():
    assert found("own-fence", inside(near_tugs()), PASSING_TUG.assign(id="ferry"), PARKED_FERRY) == []


def test_a_fence_outlives_its_track():
    tug, ferry = boats("Tugs", [0] * 7, "tug"), boats("Ferries", [0] * 3, "ferry", every=60, start=5)
    assert list(fixed_finding("fence-outlives-track", inside(near_tugs()), tug, ferry).positions) == [9]
    assert found("fence-outlives-track", inside(near_tugs()), tug.head(1), ferry) == []
    assert found("fence-outlives-track", inside(near_tugs()), PASSING_TUG, PARKED_FERRY) == []


def test_what_the_default_interval_would_lose_is_told_and_is_no_fault():
    [finding] = ge.lint(inside(near_tugs(expire=60)), PASSING_TUG, PARKED_FERRY)
    assert (finding.code, finding.severity) == ("sync-needs-stream", "cost")
    assert finding.message.startswith("3 output events would be lost.")
    later = boats("Ferries", [8], "ferry", start=1000)
    assert found("sync-needs-stream", inside(near_tugs()), PASSING_TUG, later) == []


def test_a_slow_synchronisation_loses_meetings():
    feeds = PASSING_TUG, PARKED_FERRY
    assert len(fixed_finding("sync-too-slow", inside(near_tugs(every="15min")), *feeds).positions) == 3
    assert found("sync-too-slow", inside(near_tugs(every=1)), *feeds) == []


@pytest.mark.parametrize("throttle", [ge.EventVolumeController("15min"), ge.EveryNth(8), EveryOther()])
def test_a_throttle_in_the_source_leaves_the_fences_behind(throttle):
    fences = ge.Geofences.synced(ge.Input("Tugs") | throttle | ge.BufferCreator(300), expire=60)
    [finding] = found("sync-too-slow", inside(fences), PASSING_TUG, PARKED_FERRY)
    assert ge.compare(finding.fixed, inside(near_tugs(expire=60)), PASSING_TUG, PARKED_FERRY).empty


def test_a_fence_that_expires_between_two_reports():
    late_ferry = boats("Ferries", [0] * 9, "ferry", start=7)
    finding = fixed_finding("fence-expires-early", inside(near_tugs(expire=5)), PASSING_TUG, late_ferry)
    assert finding.label == "3 output events are lost"
    assert found("fence-expires-early", inside(near_tugs(expire=5)), PASSING_TUG, PARKED_FERRY) == []
    assert found("fence-expires-early", inside(near_tugs(expire=15)), PASSING_TUG, late_ferry) == []


@pytest.mark.parametrize(("operator", "position"), [("enter", 7), ("exit", 13)])
def test_a_fence_that_moves_fires_no_enter_or_exit(operator, position):
    service = ge.Input("Ferries") | ge.GeoTagger(near_tugs(), operator)
    [finding] = found("fence-moved-over-track", service, PASSING_TUG, PARKED_FERRY)
    assert list(finding.positions) == [position]
    assert finding.message.startswith(f"1 {operator} never fires.")
    parked_tug, passing_ferry = (
        boats("Tugs", [0] * 9, "tug"),
        boats("Ferries", range(-8, 9, 2), "ferry", start=1),
    )
    assert found("fence-moved-over-track", service, parked_tug, passing_ferry) == []


def test_an_incident_on_inside_sees_the_fence_move():
    service = ge.Input("Ferries") | ge.IncidentDetector(ge.spatial("enter", near_tugs()))
    finding = fixed_finding("fence-moved-over-track", service, PASSING_TUG, PARKED_FERRY)
    assert ge.replay(finding.fixed, PASSING_TUG, PARKED_FERRY).output["status"].tolist()[0] == "Started"


def test_fences_far_from_every_event_are_found():
    far = PASSING_TUG.set_geometry(PASSING_TUG.translate(20))
    assert len(found("fences-elsewhere", inside(near_tugs()), far, PARKED_FERRY)) == 1
