"""Faults that are found by their effect, each beside a neighbour that is sound."""

from functools import reduce
from operator import or_

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import (
    IN,
    OUT,
    EveryOther,
    F,
    fences,
    fixed_finding,
    found,
    sources,
    tagged,
    track,
)
from tests.builders import feed, values

INSIDE, ENTER, EXIT, OUTSIDE = (ge.spatial(each, F) for each in ("inside", "enter", "exit", "outside"))
STARTED = ge.Filter("status = 'Started'")


def minutely(*places, **columns):
    return track(*places, seconds=range(0, 60 * len(places), 60), **columns)


def codes(service, *feeds):
    return [finding.code for finding in ge.lint(service, *feeds)]


def statuses(service, *feeds):
    return values(ge.replay(service, *feeds).output["status"])


class OnlyOutside(ge.Processor):
    def handle(self, event):
        if event.geometry.x < 10:
            yield event


# Against the truth.


def test_an_incident_whose_fence_lapses_never_ends():
    reports = minutely(OUT, IN, IN, IN, *[OUT] * 30)
    lapsing = fences(F=shapely.box(10, 50, 11, 51))
    lapsing.replace(
        F.frame.assign(name="Far", geometry=[shapely.box(9, 51, 9.1, 51.1)]),
        at=reports["received_time"][0] + pd.Timedelta("150s"),
    )
    detector = ge.IncidentDetector(ge.spatial("enter", lapsing), ge.spatial("exit", lapsing))
    [finding] = found("incident-ends-wrongly", detector, reports)
    assert "Ended" not in statuses(detector, reports)
    assert statuses(finding.fixed, reports) == ["Started", "Ongoing", "Ended"]
    assert codes(ge.IncidentDetector(ENTER, EXIT), reports) == []


def test_an_incident_on_enter_alone_ends_while_the_track_is_inside():
    reports = minutely(OUT, IN, IN, IN, OUT)
    finding = fixed_finding("incident-ends-wrongly", ge.IncidentDetector(ENTER), reports)
    assert finding.positions == [2, 4]
    assert statuses(finding.fixed, reports) == ["Started", "Ongoing", "Ongoing", "Ended"]
    assert codes(ge.IncidentDetector(ENTER) | STARTED, reports) == []
    assert codes(ge.IncidentDetector(ENTER, incident_type="point_in_time"), reports) == []


@pytest.mark.parametrize(("operator", "first", "second"), [("enter", 9.6, 9.4), ("exit", 9.4, 9.6)])
def test_a_fence_that_moves_over_a_parked_track(operator, first, second):
    parked = minutely(OUT, OUT, OUT, OUT)
    storm = fences(Storm=shapely.box(first, 50, 11, 51))
    storm.replace(
        storm.frame.assign(geometry=[shapely.box(second, 50, 11, 51)]), at=parked["received_time"][2]
    )
    [finding] = ge.lint(ge.GeoTagger(storm, operator), parked)
    assert (finding.code, finding.positions) == ("crossing-missed", [2])


@pytest.mark.parametrize("service", [ge.GeoTagger(F), ge.Filter(INSIDE), ge.IncidentDetector(INSIDE)])
def test_a_test_for_inside_misses_a_crossing_between_two_reports(service):
    [finding] = ge.lint(service, minutely(9.5, 11.5))
    assert (finding.code, finding.positions, finding.fails_a_build) == ("crossing-missed", [1], False)


@pytest.mark.parametrize("hider", [ge.Filter(OUTSIDE), OnlyOutside(), ge.Choice({"out": OUTSIDE})["out"]])
@pytest.mark.parametrize(
    "detector",
    [
        ge.TrackGapDetector("10min") | ge.Filter("gap = true"),
        ge.TrackIdleDetector("10min") | ge.Filter("idle = true"),
    ],
)
def test_any_node_that_remembers_can_be_starved(hider, detector):
    reports = minutely(OUT, OUT, *np.linspace(10.1, 10.9, 20).tolist(), OUT)
    finding = fixed_finding("starved-detector", hider | detector, reports)
    assert values(finding.harm.kinds) == ["false"] and sources(finding.fixed, reports) == []


def test_a_filter_on_the_opening_condition_keeps_an_incident_from_ending():
    reports = minutely(*[OUT] * 5, speed=[1, 70, 70, 1, 1])
    finding = fixed_finding(
        "starved-detector", ge.Filter("speed > 65") | ge.IncidentDetector("speed > 65"), reports
    )
    assert finding.positions == [3] and statuses(finding.fixed, reports) == ["Started", "Ongoing", "Ended"]


def test_a_filter_that_only_narrows_a_detectors_question_is_no_fault():
    reports = minutely(OUT, OUT, IN, IN, IN, speed=[1, 70, 70, 70, 1])
    assert codes(ge.Filter(INSIDE) | ge.IncidentDetector("speed > 65"), reports) == []


@pytest.mark.parametrize(
    ("condition", "detector"),
    [
        ("speed < 10", ge.IncidentDetector("speed > 65")),
        (OUTSIDE, ge.IncidentDetector(INSIDE)),
        ("speed > 2", ge.TrackIdleDetector(idle_limit="2min")),
    ],
)
def test_a_filter_that_silences_a_detector(condition, detector):
    reports = minutely(OUT, 9.7, IN, IN, IN, IN, OUT, speed=[5, 70, 0, 0, 0, 0, 5])
    service = ge.Filter(condition) | detector
    assert sources(service, reports) == []
    finding = fixed_finding("starved-detector", service, reports)
    assert sources(finding.fixed, reports) == sources(detector, reports) != []


@pytest.mark.parametrize(
    "service",
    [
        ge.Filter("speed < 200") | ge.IncidentDetector("speed > 65"),
        ge.Filter(OUTSIDE) | ge.IncidentDetector("speed > 65"),
        ge.Filter("ignition = 1") | ge.TrackIdleDetector(idle_limit="2min"),
    ],
)
def test_a_filter_that_leaves_an_alarm_quiet_is_no_fault(service):
    reports = minutely(OUT, IN, IN, IN, IN, speed=[5, 999, 999, 999, 999], ignition=[1, 0, 0, 0, 0])
    assert sources(service, reports) == [] and codes(service, reports) == []


def test_what_a_starved_detector_makes_of_the_waits_is_no_second_finding():
    reports = minutely(*[OUT] * 40, speed=[70, *[1] * 7] * 5)
    assert codes(ge.Filter("speed > 65") | ge.IncidentDetector("speed > 65"), reports) == ["starved-detector"]


def test_a_guard_on_the_devices_accuracy_starves_nothing():
    assert codes(ge.Filter("hdop < 5") | tagged("exit"), minutely(IN, OUT, OUT, hdop=[1, 9, 1])) == []


def test_a_ship_that_goes_from_one_berth_straight_to_the_next():
    berths = fences(A=shapely.box(10, 50, 11, 51), B=shapely.box(11, 50, 12, 51))
    [finding] = ge.lint(ge.IncidentDetector(ge.spatial("inside", berths)), minutely(OUT, IN, 11.5, 11.5))
    assert (finding.code, finding.positions) == ("crossing-missed", [2])
    nested = fences(A=shapely.box(10, 50, 12, 51), B=shapely.box(11, 50, 12, 51))
    assert codes(ge.IncidentDetector(ge.spatial("inside", nested)), minutely(OUT, IN, 11.5, 11.5)) == []


def test_idle_for_the_length_of_a_silence():
    [finding] = ge.lint(ge.TrackIdleDetector(), track(IN, IN, seconds=[0, 7200]))
    assert (finding.code, finding.positions) == ("idle-in-silence", [1])
    assert codes(ge.TrackIdleDetector(), track(*[IN] * 5, seconds=range(0, 3000, 600))) == []


def test_a_throttle_on_every_event_drops_alerts_that_have_no_other_way_out():
    reports, tagger = minutely(OUT, IN, OUT), ge.GeoTagger(F, "enter")
    [finding] = ge.lint(tagger | ge.EventVolumeController("10min"), reports)
    assert (finding.code, finding.positions) == ("alert-thinned", [1])
    outputs = {
        "map": tagger | ge.EventVolumeController("10min"),
        "alerts": tagger | ge.Filter("geotags IS NOT NULL"),
    }
    assert codes(ge.Service(outputs), reports) == []


def test_a_throttle_between_a_detector_and_its_filter():
    reports = minutely(IN, IN, OUT, IN, OUT, IN)
    finding = fixed_finding("alert-thinned", ge.IncidentDetector(INSIDE) | ge.EveryNth(2) | STARTED, reports)
    assert repr(finding.fixed).endswith("EveryNth(2)")


def test_an_alert_that_two_branches_carry():
    exits = tagged("exit")
    twice = ge.merge(exits | ge.Filter("speed > 1"), exits | ge.Filter("speed < 9"))
    [finding] = ge.lint(twice, minutely(IN, OUT, speed=5))
    assert (finding.code, finding.label) == ("alert-repeated", "1 exit is sent twice")
    assert codes(twice, minutely(IN, OUT, speed=20)) == []


@pytest.mark.parametrize("below", [ge.NoOperation(), ge.FieldCalculator("speed * 2", "twice"), None])
def test_an_event_that_two_branches_carry(below):
    def service(low, *then):
        met = ge.merge(ge.Filter("speed > 4"), reduce(or_, [ge.Filter(f"speed < {low}"), *then]))
        return met if below is None else met | below

    reports = minutely(IN, IN, IN, speed=[1, 5, 20])
    [finding] = ge.lint(service(9), reports)
    assert (finding.code, finding.label, finding.positions) == (
        "event-repeated",
        "1 output event is sent twice",
        [1],
    )
    assert codes(service(5), reports) == []
    assert codes(service(9, ge.FieldCalculator("speed + 1", "speed")), reports) == []


@pytest.mark.parametrize(
    "below",
    [
        tagged("exit"),
        ge.MotionCalculator() | ge.Filter("speed > 500"),
        ge.TrackIdleDetector("90s", tolerance=50),
    ],
    ids=["exits", "motion", "idling"],
)
def test_tracks_that_a_node_gives_one_id(below):
    by_fleet = ge.FieldCalculator("fleet", "key", tag="TRACK_ID")
    apart = minutely(*[IN, OUT] * 5, id=["a", "b"] * 5, fleet="F")
    finding = fixed_finding("tracks-mixed", by_fleet | below, apart)
    assert len(ge.replay(finding.fixed, apart).output) == len(ge.replay(below, apart).output)
    on_one_van = minutely(*(10.9 + n / 50 for n in range(10)), id=["a", "b"] * 5, fleet="F")
    in_turn = minutely(*[IN] * 5, *[OUT] * 5, id=["a"] * 5 + ["b"] * 5, fleet="F")
    assert not found("tracks-mixed", by_fleet | below, on_one_van) + found(
        "tracks-mixed", by_fleet | below, in_turn
    )


@pytest.mark.parametrize(
    ("detector", "hider", "only_beginnings"),
    [
        (ge.IncidentDetector("speed > 15", keep_fields=True), ge.Filter("speed > 15"), STARTED),
        (ge.IncidentDetector(INSIDE), ge.Filter("duration < 1"), STARTED),
        (
            ge.TrackIdleDetector("30s", tolerance=50, keep_fields=True),
            ge.Filter(INSIDE),
            ge.Filter("idle = true"),
        ),
    ],
)
def test_an_end_that_never_reaches_the_layer(detector, hider, only_beginnings):
    reports = minutely(IN, IN, OUT, speed=[20, 20, 5])
    finding = fixed_finding("end-hidden", detector | hider | ge.UpdateFeature(), reports)
    assert finding.positions == [2] and ge.replay(finding.fixed, reports).sources()[-1] == 2
    assert found("end-hidden", detector | only_beginnings | ge.UpdateFeature(), reports) == []


def test_ids_that_a_type_cannot_tell_apart():
    apart = minutely(*[IN, OUT] * 5, id=[367000001, 367000002] * 5)
    assert codes(ge.FieldMapper(types={"id": "Float"}) | tagged("exit"), apart) == ["tracks-mixed"]
    assert codes(ge.FieldMapper(types={"id": "Double"}) | tagged("exit"), apart) == []


@pytest.mark.parametrize(("overlay", "operator"), [(ge.Intersector, "exit"), (ge.DifferenceCreator, "enter")])
def test_an_overlay_that_leaves_no_geometry_gets_no_guard(overlay, operator):
    reports = minutely(OUT, IN, OUT)
    [finding] = ge.lint(overlay(F) | tagged(operator), reports)
    assert finding.code == "null-geometry" and finding.advice.startswith("Move 'GeoTagger' to just above")
    assert sources(finding.fixed, reports) == sources(tagged(operator), reports) != []


@pytest.mark.parametrize(("opening", "closing"), [("speed > 10", "speed > 5"), (INSIDE, INSIDE)])
def test_an_incident_that_closes_on_all_that_opens_it(opening, closing):
    reports = minutely(IN, IN, IN, IN, OUT, speed=[20, 20, 20, 20, 0])
    finding = fixed_finding("incident-ends-wrongly", ge.IncidentDetector(opening, closing) | STARTED, reports)
    assert sources(finding.fixed, reports) == [0]
    assert codes(ge.IncidentDetector("speed > 10", "speed < 5"), minutely(IN, IN, speed=[20, 0])) == []


def test_an_incident_that_opens_on_exit_lasts_until_the_track_is_back():
    reports, detector = minutely(IN, OUT, OUT, OUT, IN), ge.IncidentDetector(ge.spatial("exit", F))
    finding = fixed_finding("incident-ends-wrongly", detector, reports)
    assert ge.replay(finding.fixed, reports).output["status"].tolist() == [
        "Started",
        "Ongoing",
        "Ongoing",
        "Ended",
    ]
    assert codes(detector | STARTED, reports) == []


def test_late_reports_are_not_dropped_where_they_hold_a_whole_visit():
    reports = timed(OUT, OUT, IN, OUT, IN, OUT, minutes=[0, 3, 1, 2, 4, 5])
    service = ge.IncidentDetector(INSIDE) | ge.Filter("status <> 'Ongoing'")
    assert len(ge.replay(service, reports).output) == 4
    assert len(ge.replay(ge.UpdateOnly() | service, reports).output) == 2
    assert [finding.fixed for finding in found("late-reports", service, reports)] == [None]


TWO_YARDS = fences(F=shapely.box(10, 50, 11, 51), G=shapely.box(12, 50, 13, 51))


@pytest.mark.parametrize(
    "service",
    [
        ge.Filter(ge.spatial("inside", TWO_YARDS, match="all")),
        ge.Filter(ge.spatial("enter", TWO_YARDS, match="all") & ge.where("id = 'a'")),
        ge.Filter(ge.spatial("contains", F)),
        tagged("crosses"),
    ],
    ids=["inside all", "enter all", "contains", "crosses"],
)
def test_a_spatial_test_that_is_never_true(service):
    reports = minutely(OUT, IN, id="a")
    assert sources(fixed_finding("constant-condition", service, reports).fixed, reports) == [1]


def test_spatial_tests_that_can_be_true():
    overlapping = fences(F=shapely.box(10, 50, 11, 51), G=shapely.box(10.9, 50, 13, 51))
    assert codes(ge.Filter(ge.spatial("inside", overlapping, match="all")), minutely(IN)) == []
    assert codes(ge.BufferCreator(10) | ge.Filter(ge.spatial("contains", F)), minutely(IN)) == []


def test_no_move_is_offered_past_a_detector_that_asks_about_no_fence():
    service = ge.TrackIdleDetector("90s", tolerance=50, keep_fields=True) | tagged("enter")
    [finding] = found("starved-enter-exit", service, minutely(OUT, IN, IN, IN))
    assert finding.fixed is None


def branches(when):
    choice = ge.Choice(when)
    return ge.Service({label: choice[label] for label in when})


def test_a_clause_that_an_earlier_one_takes_all_from():
    reports = minutely(IN, IN, IN, speed=[0, 7, 20])
    finding = fixed_finding(
        "clause-shadowed", branches({"moving": "speed > 5", "fast": "speed > 15"}), reports
    )
    assert {name: len(rows) for name, rows in ge.replay(finding.fixed, reports).items()} == {
        "moving": 1,
        "fast": 1,
    }
    assert codes(branches({"fast": "speed > 15", "moving": "speed > 5"}), reports) == []
    [twins] = ge.lint(branches({"a": "speed > 15", "b": "speed >= 20"}), reports)
    assert twins.fixed is None


def test_an_exit_that_comes_with_an_enter_takes_only_one_branch():
    yards = fences(F=shapely.box(10, 50, 11, 51), G=shapely.box(11, 50, 12, 51))
    service = branches({"in": ge.spatial("enter", yards), "out": ge.spatial("exit", yards)})
    [finding] = ge.lint(service, minutely(OUT, IN, 11.5, 12.5))
    assert (finding.label, finding.positions, finding.fixed) == ("1 event never takes 'out'", [2], None)
    assert codes(service, minutely(OUT, IN, OUT)) == []


def test_a_tag_that_is_overwritten_before_it_is_used():
    enter, leave, reports = ge.GeoTagger(F, "enter"), ge.GeoTagger(F, "exit"), minutely(OUT, IN, OUT)
    [finding] = ge.lint(enter | leave, reports)
    assert (finding.code, finding.label) == ("tag-overwritten", "1 enter is lost")
    assert codes(enter | ge.FieldCalculator("geotags", "entered") | leave, reports) == []


@pytest.mark.parametrize(
    ("above", "wrong", "right"),
    [
        (ge.GeoTagger(F, include_category=True), "geotags = 'F'", "geotags = 'yards/F'"),
        (ge.GeoTagger(F), "geotags IN ('yards/F')", "geotags IN ('F')"),
        (ge.IncidentDetector(INSIDE), "status = 'Startd'", "status = 'Started'"),
        (ge.IncidentDetector(INSIDE), "status = 'Open'", None),
    ],
)
def test_a_value_that_a_node_never_writes(above, wrong, right):
    [finding] = ge.lint(above | ge.Filter(wrong), minutely(IN))
    assert finding.code == "dead-branch" and "it can be" in finding.message
    assert finding.fixed is None if right is None else right in repr(finding.fixed)


def test_a_value_that_a_node_could_have_written_is_a_quiet_alarm():
    assert codes(ge.GeoTagger(F) | ge.Filter("geotags = 'F'"), minutely(OUT)) == []
    assert codes(ge.IncidentDetector(INSIDE) | ge.Filter("status = 'Ongoing'"), minutely(IN, OUT)) == []


@pytest.mark.parametrize(
    ("test", "lost"),
    [
        ("owner <> 'Bo'", [1, 2]),
        ("owner NOT IN ('Bo') AND speed > 5", [2]),
        ("owner = 'Al'", []),
        ("owner <> 'Bo' OR owner IS NULL", []),
    ],
)
def test_a_filter_that_excludes_also_drops_what_a_lookup_missed(test, lost):
    lookup = ge.FileEnricher(pd.DataFrame({"van": ["a"], "owner": ["Al"]}), "van", "id", "owner")
    findings = ge.lint(lookup | ge.Filter(test), minutely(IN, IN, IN, id=["a", "b", "b"], speed=[9, 0, 9]))
    assert [(each.severity, each.positions) for each in findings] == [("in the feed", lost)] * bool(lost)


BOTH = pd.DataFrame({"id": ["a", "b"], "speed": 20})
POLLS = ge.Polls({"2024-05-01T08:00Z": BOTH, "2024-05-01T08:05Z": BOTH[:1], "2024-05-01T08:10Z": BOTH[:1]})


@pytest.mark.parametrize(
    "below",
    [
        ge.UpdateFeature(delete_where="to_delete = 0"),
        ge.UpdateFeature(delete_where="speed > 99"),
        ge.FieldMapper({"id": "id"}) | ge.UpdateFeature(),
    ],
    ids=["the flag inverted", "another test", "the flag dropped"],
)
def test_the_fix_for_orphans_deletes_them_and_no_other_row(below):
    fixed = ge.lint(ge.OrphanDetector() | below, POLLS).fixed
    assert ge.replay(fixed, POLLS).cache("UpdateFeature")["id"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("service", "words"),
    [
        (ge.UpdateFeature(), "no event tells"),
        (ge.OrphanDetector() | ge.UpdateFeature(), "deletes no row"),
        (
            ge.OrphanDetector() | ge.Filter("speed > 10") | ge.UpdateFeature(delete_where="to_delete = 1"),
            "'Filter' dropped",
        ),
        (ge.OrphanDetector(flag="gone") | ge.UpdateFeature(delete_where="speed < 0"), "does not match"),
    ],
)
def test_a_row_is_a_fault_for_as_long_as_it_outlasts_its_track(service, words):
    finding = fixed_finding("orphan-row", service, POLLS)
    assert words in finding.cause and (finding.positions, values(finding.harm.tracks)) == ([2, 3], ["b", "b"])
    assert values(ge.replay(finding.fixed, POLLS).cache("UpdateFeature")["id"]) == ["a"]


def test_a_row_that_a_filter_leaves_stale_is_a_fault_though_it_goes_in_the_end():
    polls = ge.Polls(
        {
            "2024-05-01T08:00Z": BOTH,
            "2024-05-01T08:05Z": BOTH.assign(speed=[20, 1]),
            "2024-05-01T08:10Z": BOTH[:1],
        }
    )
    table = ge.UpdateFeature(delete_where="to_delete = 1")
    service = ge.OrphanDetector() | ge.Filter("speed > 10 OR to_delete = 1") | table
    assert fixed_finding("orphan-row", service, polls).positions == [3]


def test_flagged_rows_that_nothing_deletes_need_no_feed_to_be_seen():
    [finding] = ge.lint(ge.OrphanDetector() | ge.UpdateFeature())
    assert finding.code == "orphan-row" and "untried" in finding.message


# The feed's own faults.

PARKED = gpd.GeoDataFrame({"name": ["Home"]}, geometry=[shapely.Point(10, 50).buffer(0.0009)], crs=4326)


@pytest.mark.parametrize("service", [tagged("exit", PARKED), ge.Filter(ge.spatial("outside", PARKED))])
def test_lone_reports_far_from_a_parked_phone(service):
    places = [(10, 50.0018 if at in (5, 12, 20) else 50 + at % 2 * 1e-5) for at in range(30)]
    [finding] = ge.lint(service, track(*places, seconds=range(0, 360, 12)))
    assert (finding.code, finding.positions, finding.severity) == ("wild-reports", [5, 12, 20], "in the feed")


def test_a_slow_trip_out_and_back_is_not_wild():
    places = [(10, 50.0018 if at == 5 else 50) for at in range(10)]
    assert codes(tagged("exit", PARKED), track(*places, seconds=range(0, 6000, 600))) == []


def timed(*places, minutes):
    reports = minutely(*places)
    said = reports["received_time"][0] + pd.to_timedelta(minutes, "min")
    return ge.as_feed(reports.assign(said=said), time="said", received="received_time", track_id="id")


@pytest.mark.parametrize(
    ("code", "minutes"), [("late-reports", [0, 2, 1, 3]), ("repeated-reports", [0, 1, 0, 3])]
)
@pytest.mark.parametrize("service", [tagged("exit"), ge.IncidentDetector(INSIDE) | STARTED])
def test_an_old_report_makes_a_false_alert(service, code, minutes):
    reports = timed(IN, OUT, IN, OUT, minutes=minutes)
    finding = fixed_finding(code, service, reports)
    assert codes(service, reports) == [code] and len(finding.harm) == 1
    assert repr(finding.fixed).startswith("ge.UpdateOnly()") and codes(finding.fixed, reports) == []


def test_a_frozen_vehicle_hides_its_silence():
    reports = timed(*[IN] * 9, minutes=[0] * 8 + [8])
    finding = fixed_finding("repeated-reports", ge.TrackGapDetector("3min", check_every=60), reports)
    assert values(finding.harm.kinds) == ["lost", "lost"]


def test_old_reports_that_change_no_alert_are_no_finding():
    assert codes(ge.GeoTagger(F, "exit"), timed(IN, IN, IN, OUT, minutes=[0, 2, 1, 3])) == []


@pytest.mark.parametrize(
    "column",
    [
        {"valid": [True, False, True]},
        {"valid": [True, False, None]},
        {"gps_valid": ["Y", "N", None]},
        {"fix_quality": [1, 0, 2]},
    ],
)
def test_an_exit_that_rests_on_a_report_which_the_device_disowned(column):
    reports = minutely(10.01, 9.99, 10.01, **column)
    finding = fixed_finding("disowned-reports", tagged("exit"), reports)
    assert finding.positions == [1] and sources(finding.fixed, reports) == []
    assert codes(finding.fixed, reports) == []


def test_two_devices_with_one_id():
    [finding] = ge.lint(tagged("exit"), minutely(*[IN, OUT] * 10))
    assert (finding.code, len(finding.harm)) == ("shared-track-id", 10)


def test_a_report_from_years_ahead():
    reports = timed(IN, OUT, IN, IN, IN, minutes=[0, 10_000_000, 2, 3, 4])
    assert codes(tagged("exit"), reports) == ["wrong-clock"]


def test_a_pitfall_replaces_the_general_finding_even_when_it_is_ignored():
    service = ge.Service({"exits": tagged("exit"), "idle": ge.TrackIdleDetector()})
    reports = minutely(IN, (0, 0), IN)
    assert codes(service, reports) == ["null-geometry"]
    assert ge.lint(service, reports, ignore=["null-geometry"]) == []


# Nulls.


def test_a_null_splits_one_trip_into_three_incidents():
    reports = minutely(*[IN] * 7, ignition=pd.array([False, True, None, True, None, True, False]))
    finding = fixed_finding("null-in-condition", ge.IncidentDetector("ignition = true"), reports)
    assert statuses(finding.fixed, reports) == ["Started", *["Ongoing"] * 4, "Ended"]


def test_a_tags_null_means_outside():
    reports, tagger = minutely(OUT, IN, OUT, IN, OUT), ge.GeoTagger(F, field="zone")
    assert codes(tagger | ge.IncidentDetector("zone = 'F'"), reports) == []
    finding = fixed_finding(
        "null-in-condition", tagger | ge.IncidentDetector("zone = 'F'", "zone <> 'F'"), reports
    )
    assert statuses(finding.fixed, reports) == ["Started", "Ended"] * 2


@pytest.mark.parametrize(
    "below", [tagged("enter"), ge.IncidentDetector(INSIDE), ge.EveryNth(1) | ge.Filter(INSIDE)]
)
def test_an_id_that_is_no_number_loses_its_track(below):
    reports = minutely(OUT, OUT, IN, IN, id=["3500001", "NX01B0007"] * 2)
    finding = fixed_finding("null-in-key", ge.FieldMapper(types={"id": "Long"}) | below, reports)
    assert finding.positions == [3] and sources(finding.fixed, reports) == [2, 3]


def test_every_ended_has_a_blank_for_the_fence():
    detector = ge.GeoTagger(F) | ge.IncidentDetector(INSIDE, keep_fields=True)
    message, reports = ge.MessageFormatter("${status} at ${geotags}"), minutely(OUT, IN, IN, OUT)
    [finding] = ge.lint(detector | message, reports)
    assert (finding.code, finding.positions, finding.severity) == ("null-in-message", [3], "wrong results")
    assert codes(detector | STARTED | message, reports) == []


def test_a_blank_that_the_feed_causes_is_the_feeds_trouble():
    [finding] = ge.lint(ge.MessageFormatter("Hello ${ship}"), feed(ship=["Ada", None]))
    assert (finding.label, finding.severity) == ("1 of 2 messages has a blank", "in the feed")


@pytest.mark.parametrize("below", [ge.UpdateFeature(), ge.Filter("load > 0")])
def test_a_value_that_does_not_fit_its_type(below):
    [finding] = found(
        "null-in-output", ge.FieldMapper(types={"load": "Long"}) | below, feed(load=["1", "2 t", None])
    )
    assert finding.positions == [1]


# Says nothing.

APART = fences(**{f"Y{at}": shapely.box(10 + at / 10, 50, 10.05 + at / 10, 51) for at in range(20)})


@pytest.mark.parametrize("feeds", [(), (minutely(10.02, 10.07),)])
def test_outside_any_of_fences_that_do_not_meet(feeds):
    finding = fixed_finding(
        "constant-condition", ge.Filter(ge.spatial("outside", APART, match="any")), *feeds
    )
    assert "match='all'" in repr(finding.fixed) and finding.positions == ([0] if feeds else [])


@pytest.mark.parametrize(
    ("condition", "is_constant"),
    [
        ("kind <> 'bus' OR kind <> 'van'", True),
        ("speed > 5 OR speed < 10", True),
        ("speed > 10 AND speed < 5", True),
        ("kind <> 'bus' AND kind <> 'van'", False),
        ("speed > 5 AND speed < 6", False),
        ("kind > 'a' AND kind < 'b'", False),
    ],
)
def test_sql_that_no_value_can_change(condition, is_constant):
    assert bool(found("constant-condition", ge.Filter(condition))) == is_constant


@pytest.mark.parametrize("enricher", [ge.FieldEnricher, ge.FileEnricher])
def test_a_lookup_that_never_matches(enricher):
    service = enricher(
        pd.DataFrame({"truck": ["T1", "T2"], "driver": ["Ada", "Bo"]}), "truck", "id", "driver"
    )
    [finding] = ge.lint(service, feed(id=["V1", "V2"]))
    assert (finding.code, finding.fixed) == ("lookup-no-match", None)
    lower = feed(id=["t1", "t2"])
    assert values(
        ge.replay(fixed_finding("lookup-no-match", service, lower).fixed, lower).output["driver"]
    ) == ["Ada", "Bo"]


def test_a_gap_that_is_shorter_than_the_usual_wait():
    reports = feed(seconds=range(0, 3000, 300), speed=1)
    finding = fixed_finding("alarm-on-rhythm", ge.TrackGapDetector(120, check_every=60), reports)
    assert finding.severity == "wrong results" and sources(finding.fixed, reports) == []
    assert (
        codes(ge.TrackGapDetector(120, check_every=60), feed(seconds=[0, 60, 120, 900, 960], speed=1)) == []
    )


# Tables, and nodes that remember nothing.


@pytest.mark.parametrize(
    ("code", "minutes", "position"),
    [("late-reports", [0, 2, 1, 3], 2), ("repeated-reports", [0, 1, 0, 3], 2)],
)
def test_an_old_report_takes_the_place_of_a_stored_one(code, minutes, position):
    finding = fixed_finding(code, ge.UpdateFeature(), timed(IN, OUT, IN, OUT, minutes=minutes))
    assert (finding.label, finding.positions) == ("1 update stores a bad report", [position])
    assert codes(ge.UpdateFeature(), timed(IN, IN, OUT, minutes=[0, 0, 2])) == []


def test_a_null_geometry_erases_a_stored_location():
    finding = fixed_finding("null-in-output", ge.UpdateFeature(), minutely(None, IN, None, None))
    assert finding.positions == [2]


def test_a_repeat_sends_a_filters_alert_twice():
    reports = timed(IN, IN, OUT, OUT, OUT, minutes=[0, 0, 2, 3, 4])
    assert fixed_finding("repeated-reports", ge.Filter("GEOMETRY.x > 10"), reports).positions == [1]
    [finding] = ge.lint(ge.NoOperation(), reports)
    assert (finding.label, finding.fixed) == ("1 output event passes on a bad report", None)


def test_a_repeat_makes_a_second_join():
    feeds = {"A": timed(IN, IN, OUT, minutes=[0, 0, 2]), "B": feed(seconds=[30, 90], rpm=1)}
    assert codes(ge.EventJoiner("A", "id", "B", "id"), feeds) == ["repeated-reports"]


def test_a_late_report_at_a_joiner_takes_another_partner():
    reports, joiner = timed(IN, OUT, IN, minutes=[0, 2, 1]), ge.EventJoiner("A", "id", "B", "id")
    [finding] = ge.lint(joiner, {"A": reports, "B": feed(seconds=[30, 150], rpm=[1, 2])})
    assert (finding.code, finding.severity, finding.fixed) == ("late-reports", "in the feed", None)
    assert codes(joiner, {"A": reports, "B": feed(seconds=[30], rpm=1)}) == []


def test_a_late_report_that_a_node_passes_over_is_still_missed():
    [finding] = ge.lint(ge.MotionCalculator(), timed(10.0, 10.02, 10.01, 10.03, minutes=[0, 2, 1, 3]))
    assert (finding.code, finding.fixed) == ("late-reports", None) and 2 in finding.positions


@pytest.mark.parametrize("hider", [ge.EveryNth(2), ge.EventVolumeController("7min")])
def test_a_throttle_makes_false_orphans(hider):
    polls = ge.Polls(dict.fromkeys(["2024-05-01T08:00Z", "2024-05-01T08:05Z", "2024-05-01T08:10Z"], BOTH))
    assert (
        fixed_finding("starved-detector", hider | ge.OrphanDetector(), polls).label == "2 orphans are false"
    )


# Long feeds.


def test_an_experiment_on_a_few_tracks_counts_what_one_on_all_does(monkeypatch):
    count = 60
    places = [IN if at in (25, 45) else OUT for at in range(count)]
    reports = track(*places, id=list("abcde") * 12, seconds=range(0, 10 * count, 10))
    service = ge.Service({"enters": tagged("enter"), "stays": ge.IncidentDetector(INSIDE, expiry=15)})

    def rows():
        [finding] = found("wild-reports", service, reports)
        return [values(each) for each in (finding.harm.positions, finding.harm.tracks, finding.harm.clock)]

    whole = rows()
    monkeypatch.setattr("geoevent_nb.analysis.narrowing._FEWEST_EVENTS", 0)
    assert rows() == whole and set(whole[0]) == {25, 27, 45, 47}


def test_a_check_that_is_skipped_for_its_cost_is_listed_and_fails_no_build(monkeypatch):
    monkeypatch.setattr("geoevent_nb.analysis.trial.MOST_EVENTS_FOR_ALL_CHECKS", 1)
    findings = ge.lint(ge.GeoTagger(F), minutely(9.5, 11.5))
    [skipped] = findings.not_checked
    assert findings == [] and skipped.code == "crossing-missed" and not skipped.fails_a_strict_build


# A user's processors.


class Braking(ge.Processor):
    def __init__(self):
        self.speeds = {}

    def handle(self, event):
        before, self.speeds[event.track_id] = self.speeds.get(event.track_id, 0), event["speed"]
        if before - event["speed"] > 20:
            yield {**event, "slowed_by": before - event["speed"]}


class ThirdStrike(ge.Processor):
    def __init__(self):
        self.strikes = 0

    def handle(self, event):
        self.strikes += 1
        if self.strikes == 3:
            yield {**event, "strikes": 3}


def test_a_processor_that_compares_an_event_with_the_last_can_be_starved():
    reports, above = minutely(*[IN] * 6, speed=[60, 45, 30, 30, 70, 45]), ge.Filter("speed <> 45")
    finding = fixed_finding("starved-detector", above | Braking(), reports)
    assert finding.positions == [2] and sources(finding.fixed, reports) == []
    assert codes(above | ThirdStrike(), reports) == []


def test_a_filter_starves_a_motion_calculator_and_a_throttle_does_not():
    reports = minutely(10.0, 10.01, 10.0, 10.01, load=[1, 0, 1, 1])
    assert codes(ge.Filter("load = 1") | ge.MotionCalculator(), reports) == ["starved-detector"]
    assert codes(ge.EveryNth(2) | ge.MotionCalculator(), reports) == []


def test_a_wild_report_is_laid_only_to_a_processor_that_reads_locations():
    reports = minutely(IN, IN, OUT, IN, IN, speed=[60, 60, 30, 30, 30])
    assert (codes(OnlyOutside(), reports), codes(Braking(), reports)) == (["wild-reports"], [])


def test_a_gap_that_a_throttle_only_brings_forward_is_no_fault():
    reports = feed(seconds=[0, 60, 120, 180, 2000], speed=1)
    gaps = ge.TrackGapDetector(600, check_every=30) | ge.Filter("gap = true")
    assert codes(ge.EveryNth(2) | gaps, reports) == []


@pytest.mark.parametrize(
    "service",
    [
        ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1", delete_every="1h"),
        ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1"),
    ],
)
def test_a_row_that_goes_in_its_turn_is_no_orphan(service):
    assert codes(service, POLLS) == []


def test_a_track_that_a_throttle_holds_back_is_no_orphan():
    polls = ge.Polls(dict.fromkeys(["2024-05-01T08:00Z", "2024-05-01T08:05Z"], BOTH))
    assert codes(ge.EveryNth(2) | ge.UpdateFeature(), polls) == []


def test_a_users_throttle_makes_false_orphans_and_a_users_filter_does_not():
    class Odd(ge.Processor):
        def __init__(self):
            self.seen = 0

        def handle(self, event):
            self.seen += 1
            if self.seen % 3:
                yield event

    class Fast(ge.Processor):
        def handle(self, event):
            if event["speed"] > 10:
                yield event

    polls = ge.Polls({"2024-05-01T08:00Z": BOTH, "2024-05-01T08:05Z": BOTH.assign(speed=[1, 20])})
    assert [codes(each | ge.OrphanDetector(), polls) for each in (Odd(), Fast())] == [
        ["starved-detector"],
        [],
    ]


class FirstAlertOnly(ge.Processor):
    def __init__(self):
        self.has_told = False

    def handle(self, event):
        if not (self.has_told and event["geotags"]):
            yield event
        self.has_told |= bool(event["geotags"])


class OnceAnIncident(ge.Processor):
    def __init__(self):
        self.told = set()

    def handle(self, event):
        if event["id"] not in self.told:
            self.told.add(event["id"])
            yield event


def test_a_users_throttle_below_a_detector_and_a_node_that_chooses_its_records():
    reports, detector = minutely(*[IN, IN, OUT] * 4), ge.IncidentDetector(INSIDE)
    [finding] = found("alert-thinned", detector | EveryOther(), reports)
    assert finding.label == "4 of 8 incident alerts are lost"
    assert codes(detector | OnceAnIncident(), reports) == []


class EveryFourth(EveryOther):
    def handle(self, event):
        self.seen += 1
        if self.seen % 4 == 0:
            yield event


def test_a_throttle_that_would_send_no_alert_if_it_came_last_is_removed():
    service, reports = ge.IncidentDetector(INSIDE) | EveryFourth() | STARTED, minutely(*[IN, IN, OUT] * 3)
    finding = fixed_finding("alert-thinned", service, reports)
    assert (sources(service, reports), sources(finding.fixed, reports)) == ([3], [0, 3, 6])


def test_a_users_throttle_goes_last_like_any_other():
    reports, named = minutely(*[OUT, IN, IN] * 3), ge.Filter("geotags IS NOT NULL")
    tagger = ge.GeoTagger(F, "enter")
    for code, service in [
        ("starved-enter-exit", EveryOther() | tagger),
        ("alert-thinned", tagger | EveryOther()),
    ]:
        finding = fixed_finding(code, service | named, minutely(*[OUT, IN, OUT] * 3))
        assert finding.advice == "Move 'EveryOther' to just below 'Filter'."
    assert codes(tagger | FirstAlertOnly() | named, reports) == []
