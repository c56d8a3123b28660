import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, fixed_finding, found, sources, tagged, track
from tests.builders import feed, values

STARVED = "starved-enter-exit"
VISIT = track(OUT, IN, IN, OUT, OUT, speed=[20, 5, 20, 20, 20])


def test_the_harbours_unnamed_exits():
    ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    wrong = ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit", field="yard")
    finding, run = fixed_finding(STARVED, wrong, ships), ge.replay(wrong, ships)
    assert "39 of 99 exits lose their name" in finding.message and finding.node == "GeoTagger"
    assert finding.positions == run.sources()[run.output["yard"].isna()].tolist()
    assert ge.compare(finding.fixed, tagged("exit", counties), ships).empty


@pytest.mark.parametrize(
    "above",
    [
        ge.Filter(ge.spatial("exit", F)),
        ge.Filter("speed > 10") | ge.NoOperation() | ge.FieldCalculator("1", "one"),
        ge.EventVolumeController(3),
        ge.EveryNth(3),
        ge.Choice({"fast": "speed > 10"}, otherwise="slow")["fast"],
        ge.GeoTagger(F, "enter", field="came") | ge.Filter("came IS NOT NULL"),
    ],
)
def test_whatever_hides_events_starves_with_or_without_a_feed(above):
    service = above | ge.GeoTagger(F, "exit")
    assert len(found(STARVED, service)) == 1
    assert found(STARVED, service, track(OUT, IN, IN, OUT, OUT, speed=[20, 5, 5, 20, 20]))[0].positions == [3]


@pytest.mark.parametrize(
    "condition", ["id = 'T1'", "TRACK_ID > 'A'", "geometry IS NOT NULL", "kind IN ('bus')"]
)
def test_dropping_whole_tracks_or_null_geometries_starves_nothing(condition):
    fixes = track(
        IN, IN, None, OUT, OUT, id=["T1", "T2", "T1", "T1", "T2"], kind=["bus", "van", "bus", "bus", "van"]
    )
    service = ge.Filter(condition) | tagged("exit")
    assert found(STARVED, service) == found(STARVED, service, fixes) == []


def test_a_filter_that_hid_nothing_that_mattered_is_let_off():
    assert found(STARVED, ge.Filter("speed > 10") | tagged("exit"), VISIT) == []


def test_branches_that_meet_again_hide_nothing():
    service = ge.merge(ge.Filter("speed > 10"), ge.Filter("speed <= 10")) | tagged("enter")
    assert found(STARVED, service, VISIT) == []


def test_a_throttle_goes_below_the_filter_on_the_tag():
    finding = fixed_finding(STARVED, ge.EventVolumeController(4) | tagged("exit"), VISIT)
    assert sources(finding.fixed, VISIT) == [3]


def test_a_fix_leaves_other_branches_alone_and_carries_the_tag_through_a_mapper():
    exits = ge.Filter(ge.spatial("exit", F), name="Exits")
    slim = ge.FieldMapper({"id": "id", "geometry": "geometry"})
    service = ge.Service(
        {"log": exits, "named": exits | slim | ge.GeoTagger(F, "exit", field="the yard")}, name="S"
    )
    fixed = fixed_finding(STARVED, service, VISIT).fixed
    run = ge.replay(fixed, VISIT)
    assert values(run["named"]["the yard"]) == ["F"] and fixed.name == "S"
    assert run["log"].equals(ge.replay(service, VISIT)["log"])


def test_a_starved_filter_moves_up():
    finding = fixed_finding(STARVED, ge.EveryNth(3) | ge.Filter(ge.spatial("exit", F)), VISIT)
    assert sources(finding.fixed, VISIT) == [3]


def test_a_joiner_hides_the_positions_that_it_overwrites():
    feeds = {"GPS": track(OUT, IN, OUT, OUT), "Engine": feed(seconds=[0.5, 3.5], rpm=[1, 2])}
    tags = ge.FieldMapper(tags={"TRACK_ID": "GPS_id", "GEOMETRY": "GPS_geometry"})
    service = ge.EventJoiner("GPS", "id", "Engine", "id") | tags | tagged("exit")
    assert found(STARVED, service, feeds)[0].positions == [3]
    assert found(STARVED, service, feeds | {"Engine": feed(seconds=[0.5, 1.5, 2.5, 3.5], rpm=1)}) == []


@pytest.mark.parametrize("bad", [None, (0, 0)])
def test_a_missing_position_makes_a_false_enter(bad):
    fixes = track(OUT, IN, bad, IN)
    finding = fixed_finding("null-geometry", tagged("enter"), fixes)
    assert finding.positions == [3] and "1 enter is false" in finding.message
    assert sources(finding.fixed, fixes) == [1] and ge.lint(finding.fixed, fixes) == []


def test_a_missing_position_loses_an_exit():
    fixes = track(IN, None, OUT)
    finding = fixed_finding("null-geometry", tagged("exit"), fixes)
    assert "1 of 1 exit is lost" in finding.message and sources(finding.fixed, fixes) == [2]


def test_a_missing_position_that_does_no_harm():
    assert ge.lint(tagged("enter"), track(OUT, None, OUT, IN)) == []


def test_first_event_exit():
    eager, fixes = tagged("exit", ge.Geofences(F, first_event_triggers_exit=True)), track(OUT, IN, OUT)
    finding = fixed_finding("first-event-exit", eager, fixes)
    assert finding.positions == [0] and sources(finding.fixed, fixes) == [2]
    assert fixed_finding("first-event-exit", eager).positions == []
    assert ge.lint(tagged("enter", ge.Geofences(F, first_event_triggers_exit=True)), fixes) == []


@pytest.mark.parametrize("limit", [None, 1000])
def test_more_tracks_than_the_server_remembers(limit):
    def fleet(size):
        return track(*[IN] * size, *[OUT] * size, id=list(range(size)) * 2)

    service = tagged("exit", ge.Geofences(F, max_tracks=limit))
    assert ge.lint(service, fleet(1000)) == []
    finding = fixed_finding("track-cache-overflow", service, fleet(1001))
    assert finding.positions == sources(finding.fixed, fleet(1001)) == list(range(1001, 2002))


def test_flapping_is_reported_once_for_two_nodes():
    both = ge.GeoTagger(F, "enter", field="a") | ge.GeoTagger(F, "exit", field="b")
    [finding] = ge.lint(both, track(9.9, 10.0001, 9.9999, 10.0001, 9.9999, 10.0001))
    assert (finding.code, finding.positions) == ("boundary-flapping", [1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    "places",
    [
        (OUT, IN, OUT, IN, OUT),
        (9.9999, 10.0001, IN, 10.0001, 9.9999, OUT, 9.9999, 10.0001),
        (OUT, 10.0001, OUT, 10.0001),
    ],
)
def test_real_visits_are_not_flapping(places):
    assert ge.lint(tagged("enter"), track(*places)) == []


def test_flapping_at_fences_in_feet():
    zone = gpd.GeoDataFrame(geometry=[shapely.box(1e6, 2e5, 1.1e6, 3e5)], crs=2263)

    def swinging(feet):
        points = gpd.GeoSeries([shapely.Point(1e6 + feet * (-1) ** n, 2.5e5) for n in range(6)], crs=2263)
        return feed(geometry=list(points.to_crs(4326)))

    assert [len(ge.lint(tagged("enter", zone), swinging(feet))) for feet in (70, 95)] == [1, 0]


def test_a_fence_crossed_between_fixes():
    [finding] = ge.lint(tagged("enter"), track(9.5, 11.5))
    assert (finding.code, finding.positions) == ("fence-skipped", [1]) and "'F'" in finding.message
    assert ge.lint(tagged("enter"), track((9.5, 52), (11.5, 52), IN, 11.5, 179, -179)) == []


def test_skips_in_a_long_feed_are_shapelys():
    random = np.random.default_rng(1)
    places = np.array([10, 50]) + random.normal(0, 0.02, (5000, 2)).cumsum(axis=0)
    dots = shapely.buffer(shapely.points(places[::50] + 0.01), 0.004)
    points, lines = shapely.points(places), shapely.linestrings(np.stack([places[:-1], places[1:]], axis=1))
    holds = shapely.intersects(dots[:, None], points)
    expected = np.flatnonzero(
        (shapely.intersects(dots[:, None], lines) & ~holds[:, 1:] & ~holds[:, :-1]).any(axis=0)
    )
    service = tagged("enter", gpd.GeoDataFrame(geometry=dots, crs=4326))
    [finding] = found("fence-skipped", service, feed(geometry=list(points)))
    assert finding.positions == (expected + 1).tolist() and len(expected) > 20


def test_a_throttle_goes_below_the_filter_on_the_tag_past_other_nodes():
    below = ge.GeoTagger(F, "exit") | ge.AddXYZValues() | ge.Filter("geotags IS NOT NULL")
    finding = fixed_finding(STARVED, ge.EventVolumeController(4) | ge.NoOperation() | below, VISIT)
    assert sources(finding.fixed, VISIT) == [3] and repr(finding.fixed).endswith("Controller(4)")
