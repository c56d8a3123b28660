"""A fix is an edit that was replayed, and its words are made from that edit."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.analysis.lint import judge
from tests.analysis.samples import IN, OUT, F, fences, fixed_finding, found, sources, tagged, track
from tests.builders import feed, values

STARVED = "starved-enter-exit"
SHIPS, COUNTIES = ge.datasets.harbor(), ge.datasets.counties()
TAGGER, NAMED = ge.GeoTagger(COUNTIES, "exit", field="county"), ge.Filter("county IS NOT NULL")
THROTTLE = ge.EventVolumeController("10min")


def sent(service, *feeds):
    return len(ge.replay(service, *feeds).output)


@pytest.mark.parametrize(
    ("service", "code", "due"),
    [
        (THROTTLE | TAGGER | NAMED, STARVED, 66),
        (THROTTLE | TAGGER | ge.Filter("county IS NOT NULL AND SOG > 3"), STARVED, 61),
        (TAGGER | THROTTLE | NAMED, "alert-thinned", 66),
    ],
)
def test_a_throttle_goes_last(service, code, due):
    [finding] = found(code, service, SHIPS)
    assert finding.advice == "Move 'EventVolumeController' to just below 'Filter'."
    assert sent(finding.fixed, SHIPS) == due and repr(finding.fixed).endswith("Controller('10min')")


def test_a_thinner_that_would_drop_most_alerts_is_removed_and_each_alert_is_counted_once():
    finding = ge.lint(ge.EveryNth(4) | TAGGER | NAMED, SHIPS)[0]
    assert finding.label == "3 of 99 exits have the wrong 'county', 21 are lost, and 49 are late"
    assert [sent(each, SHIPS) for each in (finding.service, finding.fixed)] == [99 - 21, 99]
    assert finding.advice == "Remove 'EveryNth'."


def test_an_exit_below_an_enter_gets_no_fix_that_sends_none():
    reports = track(OUT, IN, OUT, IN, OUT)
    finding = fixed_finding(STARVED, ge.Filter(ge.spatial("enter", F)) | tagged("exit"), reports)
    assert sources(finding.fixed, reports) == [2, 4]


def test_only_the_exits_that_were_asked_for_are_counted():
    finding = ge.lint(ge.Filter("SOG > 10") | TAGGER | NAMED, SHIPS)[0]
    assert (
        finding.label == "4 of 52 exits are lost, 1 is late, and 3 are false" and len(finding.positions) == 9
    )


def test_a_filter_on_inside_loses_every_exit_and_no_fix_sends_none():
    richmond = COUNTIES.select("Richmond")
    finding = ge.lint(ge.Filter(ge.spatial("inside", richmond)) | tagged("exit", richmond), SHIPS)[0]
    assert finding.label == "13 of 13 exits are lost" and sent(finding.fixed, SHIPS) == 13


def test_a_gate_line_loses_its_crossings():
    gate = fences(Narrows=shapely.LineString([(-74.07, 40.6), (-74.02, 40.61)]))
    [finding] = ge.lint(tagged("enter", gate), SHIPS)
    assert (finding.code, finding.label) == ("fence-has-no-inside", "11 crossings are lost")


def test_late_ships_make_false_exits_that_update_only_ends():
    delay = pd.to_timedelta((np.random.default_rng(0).random(len(SHIPS)) < 0.05) * 300, "s")
    late = SHIPS.assign(received_time=SHIPS["received_time"] + delay).sort_values(
        "received_time", kind="stable"
    )
    [finding] = found("late-reports", TAGGER | NAMED, late)
    assert (sent(TAGGER | NAMED, late), finding.label, sent(finding.fixed, late)) == (
        129,
        "30 exits are false",
        99,
    )
    assert not any(each.is_fault for each in ge.lint(finding.fixed, late))


def test_a_tag_of_two_zones_passes_once():
    zones = fences(
        A=shapely.box(10, 50, 11, 51), B=shapely.box(10.4, 50, 12, 51), AB=shapely.box(12, 50, 13, 51)
    )
    reports = track(10.2, IN, 11.5, 12.5)
    service = ge.GeoTagger(zones, field="zone") | ge.Filter("zone IN ('A','B')")
    finding = fixed_finding("several-fences-as-key", service, reports)
    assert finding.positions == [1] and sources(finding.fixed, reports) == [0, 1, 2]


def test_a_guard_leaves_the_archive_alone():
    tagger, reports = ge.GeoTagger(F, "enter"), track(OUT, IN, None, IN)
    service = ge.Service({"archive": tagger, "alerts": tagger | ge.Filter("geotags IS NOT NULL")})
    [finding] = findings = ge.lint(service, reports)
    assert finding.changes[["output", "position"]].values.tolist() == [["alerts", 3]]
    assert finding.advice.startswith("Give the output 'archive' its own copy of 'GeoTagger'")
    assert ge.replay(findings.fixed, reports)["archive"].equals(ge.replay(service, reports)["archive"])


def test_a_filter_is_split_so_that_its_guard_stays_first():
    reports = track(IN, None, OUT, IN, OUT, speed=[20, 20, 20, 5, 20])
    service = ge.Filter("geometry IS NOT NULL AND speed BETWEEN 10 AND 30") | tagged("exit")
    finding = fixed_finding(STARVED, service, reports)
    assert sources(finding.fixed, reports) == [2, 4]
    assert repr(finding.fixed).startswith("ge.Filter('geometry IS NOT NULL') | ge.GeoTagger")


def test_a_throttle_goes_last_on_the_way_to_each_output():
    tagger, reports = ge.EveryNth(2) | ge.GeoTagger(F, "exit"), track(OUT, IN, OUT, IN, OUT, IN, OUT, speed=1)
    outputs = {
        "all": tagger | ge.Filter("geotags = 'F'"),
        "slow": tagger | ge.Filter("geotags = 'F' AND speed < 2"),
    }
    run = ge.replay(fixed_finding(STARVED, ge.Service(outputs), reports).fixed, reports)
    assert run.sources("all").tolist() == run.sources("slow").tolist() == [2, 6]


def test_a_tagger_that_names_its_definition_moves_above_a_detector():
    detector = ge.IncidentDetector(ge.spatial("enter", F), incident_type="point_in_time")
    reports = track(OUT, IN, OUT, IN)
    finding = fixed_finding(STARVED, detector | ge.GeoTagger(F, "enter", definition="Tagged"), reports)
    output = ge.replay(finding.fixed, reports).output
    assert (ge.definition_of(output).name, values(output["geotags"])) == ("Tagged", ["F", "F"])


def test_no_throttle_is_offered_that_loses_a_join():
    fifths = SHIPS.iloc[::5]
    joiner, feeds = ge.EventJoiner("A", "MMSI", "B", "MMSI"), {"A": SHIPS, "B": fifths}
    [finding] = found("join-rate-mismatch", joiner, feeds)
    assert finding.fixed is None or sent(finding.fixed, feeds) >= sent(joiner, feeds)


def test_forgetting_is_offered_only_if_it_empties_the_cache():
    # One track is back after a silence as long as the feed, so no limit both sees that and forgets another.
    reports = feed(id=[*"abcdefg", "a"], seconds=[*range(7), 5000])
    [finding] = found("gap-detector-leak", ge.TrackGapDetector(120), reports)
    assert finding.fixed is None and "regular restarts" in finding.message


def test_an_expiry_between_two_storms_is_no_fault():
    storms = feed(seconds=[0, 300, 14_400, 14_700], n=1)
    assert ge.lint(ge.IncidentDetector("n = 1", expiry="30min"), storms) == []


def test_an_expiry_cuts_short_an_incident_that_cannot_open_again():
    detector = ge.IncidentDetector(ge.spatial("enter", F), ge.spatial("exit", F))
    reports = track(OUT, IN, IN, IN, OUT, seconds=range(0, 3000, 600))
    assert sources(fixed_finding("incident-expires", detector, reports).fixed, reports) == [1, 2, 3, 4]


def test_every_fix_is_applied_in_turn():
    service, reports = (
        ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit"),
        track(IN, OUT, IN, None, OUT),
    )
    findings = ge.lint(service, reports)
    assert values(ge.replay(findings.fixed, reports).output["geotags"]) == ["F", "F"]
    assert ge.lint(findings.fixed, reports) == [] and ge.lint(findings.fixed, reports).fixed is None
    assert sources(ge.lint(service, reports, ignore=["null-geometry"]).fixed, reports) == [1]


def test_judging_tries_no_fix_until_one_is_asked_for():
    class Counting(ge.Processor):
        seen = 0

        def handle(self, event):
            Counting.seen += 1
            yield event

    [finding] = judge(ge.GeoTagger(F) | ge.Filter("speed > 1") | Counting(), (track(IN, IN, speed=[1, 2]),))
    assert (finding.label, Counting.seen) == ("1 of 2 events is worked on and then dropped", 1)
    assert finding.fixed is not None and Counting.seen > 1


def test_one_event_is_told_with_its_own_cause():
    [finding] = ge.lint(ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit"), track(OUT, IN, OUT))
    [event] = finding.at(2)
    assert (event.track, event.kind, event.fields) == ("T1", "blank", ("geotags",))
    assert (event.title, event.what) == ("This exit loses its name", "Its geotags is null, and should be F.")
    assert (
        event.cause == "'Filter' hid this track's 2 earlier events from 'GeoTagger'." and finding.at(1) == []
    )
