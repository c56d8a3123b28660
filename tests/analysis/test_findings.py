"""What lint says besides its findings, and how it counts."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, found, tagged, track
from tests.analysis.test_join_rules import joiner, sides
from tests.builders import feed
from tests.config.exports import comparison, export, processor, recording

WRONG = ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit")
VISIT = track(OUT, IN, OUT, speed=[1, 2, 3])


def test_changes_are_the_comparison_with_the_fix():
    for service in (WRONG, ge.GeoTagger(F) | ge.Filter("speed > 1")):
        [finding] = ge.lint(service, VISIT)
        pd.testing.assert_frame_equal(finding.changes, ge.compare(service, finding.fixed, VISIT))


def test_there_are_no_changes_with_no_fix_no_feed_or_no_replay():
    [no_feed], [no_fix] = ge.lint(WRONG), ge.lint(tagged("enter"), track(9.5, 11.5))
    [no_replay] = ge.lint(ge.FieldReducer(remove="id") | tagged("exit"), VISIT)
    assert no_replay.fixed is not None and no_feed.changes is no_fix.changes is no_replay.changes is None


def test_both_the_lost_joins_and_the_false_ones_are_counted():
    # Ax is evicted, so Bx waits, and joins the next Ax, which should itself have waited.
    feeds = sides("Ax", "Ay", "Az", "By", "Bx", "Ax")
    [finding] = found("join-cache-too-small", joiner(cache_size=1), feeds)
    assert finding.changes["difference"].tolist() == ["extra", "extra", "missing"]
    assert "1 of 2 joins never fires, and 1 is late" in finding.message
    assert finding.positions == [3, 4, 5]


def test_harm_is_counted_at_the_outputs():
    twice = track(IN, OUT, IN, OUT, speed=[1, 1, 9, 9])
    [finding] = ge.lint(WRONG | ge.EveryNth(2), twice)
    assert len(finding.changes) == 1 and "1 of 1 exit loses its name" in finding.message
    [finding] = ge.lint(WRONG | ge.FieldReducer(remove="geotags"), twice)
    assert finding.changes.empty and "no output of this feed is affected" in finding.message


def test_a_row_that_only_passes_a_bad_report_on_is_no_harm():
    [finding] = ge.lint(ge.GeoTagger(F, "exit"), track(IN, None, OUT, OUT))
    assert finding.label == "1 of 1 exit loses its name" and finding.positions == [2]


def test_the_outputs_that_change_are_named():
    [finding] = ge.lint(ge.Service({"log": ge.NoOperation(), "alerts": WRONG}), VISIT)
    assert "In 'alerts', 1 of 1 exit" in finding.message


def test_with_no_feed_the_rules_that_need_one_are_unchecked():
    findings = ge.lint(tagged("exit"))
    assert findings == [] and set(findings.unchecked["reason"]) == {"No feed was given."}
    assert findings.unchecked.groupby("node")["code"].agg(set).to_dict() == {
        "GeoTagger": {
            "null-geometry",
            "track-cache-overflow",
            "boundary-flapping",
            "fence-skipped",
            "fences-elsewhere",
        },
        "Filter": {"dead-branch"},
    }
    for shown in (findings._repr_html_(), repr(findings)):
        assert "No findings." not in shown and "No feed was given." in shown


def test_silence_means_checked():
    findings = ge.lint(tagged("exit"), VISIT)
    assert list(findings.unchecked) == ["code", "node", "reason"] and findings.unchecked.empty
    assert "No findings." in findings._repr_html_() and repr(findings).splitlines()[0] == "[]"


def test_an_output_that_stayed_empty_is_named():
    findings = ge.lint(ge.Service({"alarms": ge.Filter("speed > 9"), "log": ge.NoOperation()}), VISIT)
    assert findings.unchecked.values.tolist() == [
        ["dead-branch", "alarms", "No event got this far: 'Filter' received 3 events and sent none."]
    ]


def test_a_branch_that_no_event_took():
    choice = ge.Choice({"fast": "speed > 9"}, otherwise="slow")
    [reason] = ge.lint(choice["fast"] | ge.NoOperation(), VISIT).unchecked["reason"]
    assert "sent none to 'fast'" in reason


def test_two_caches_in_a_row_are_reported_on_a_feed_that_never_reaches_the_second():
    assert [finding.code for finding in ge.lint(WRONG, track(OUT, OUT))] == ["starved-enter-exit"]


def test_a_service_that_cannot_be_played_is_otherwise_unchecked():
    findings = ge.lint(ge.FieldReducer(remove="id") | tagged("exit"), VISIT)
    assert "missing tag" in findings.unchecked.set_index("code").loc["null-geometry", "reason"]


def test_all_above_a_placeholder_is_measured():
    config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    findings = ge.lint(config.services["Speed watch"], ge.datasets.harbor())
    reasons = findings.unchecked.set_index("node")["reason"]
    assert "placeholder" in reasons["Quiet period"]
    assert all("placeholder" in reason for reason in reasons)
    assert all(finding.changes is None for finding in findings)


def test_all_below_a_placeholder_is_unchecked(tmp_path):
    on_speed = f"<filter>{comparison('speed', '>', '0')}</filter>"
    config = ge.read_config(export(tmp_path, on_speed, processor("Mine", "org.example"), on_speed))
    unchecked = ge.lint(config.services["S"], config.read_feed(recording(tmp_path))).unchecked
    assert unchecked[["code", "node"]].values.tolist() == [["dead-branch", "n2"], ["*", "n1"]]
    assert "stops at 'n1'" in unchecked["reason"][0]


def test_an_input_with_no_feed_is_named():
    service = ge.merge(ge.Input("A"), ge.Input("B", name="Buses") | ge.NoOperation())
    [reason] = ge.lint(service, {"A": VISIT, "B": VISIT.iloc[:0]}).unchecked["reason"]
    assert "no feed is for 'Buses'" in reason


def test_a_placeholder_that_passes_events_through_is_still_unchecked():
    config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties(), pass_through=True)
    unchecked = ge.lint(config.services["Speed watch"], ge.datasets.harbor()).unchecked
    assert unchecked[["code", "node"]].values.tolist() == [["*", "Quiet period"]]


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        (["starved-enter-exit"], 0),
        ("starved-enter-exit:GeoTagger", 0),
        ({"*:GeoTagger"}, 0),
        (["starved-enter-exit:Filter", "filter-late"], 1),
    ],
)
def test_ignoring(ignore, left):
    assert len(ge.lint(WRONG, VISIT, ignore=ignore)) == left


def test_what_is_ignored_is_not_unchecked_but_is_shown():
    findings = ge.lint(ge.Filter("speed > 9", name="a: b"), ignore=["dead-branch:a: b"])
    assert findings.unchecked.empty and "Ignored: dead-branch:a: b" in findings._repr_html_()


def test_a_slip_in_ignore_is_pointed_out():
    with pytest.raises(ge.GeoEventError, match="Did you mean 'filter-late'"):
        ge.lint(WRONG, ignore=["filter_late"])
    with pytest.raises(ge.GeoEventError, match="list of codes"):
        ge.lint(WRONG, ignore=3)
    with pytest.warns(ge.GeoEventWarning, match="Did you mean 'GeoTagger'"):
        assert len(ge.lint(WRONG, ignore=["starved-enter-exit:Tagger"])) == 1


def test_the_list_goes_by_code_and_the_report_by_harm():
    service = ge.GeoTagger(F) | ge.Filter("kind = 'bus'")
    findings = ge.lint(service, track(IN, IN, kind="Bus"))
    assert [finding.code for finding in findings] == ["filter-late", "dead-branch"]
    assert findings._repr_html_().index("dead-branch") < findings._repr_html_().index("filter-late")


def test_an_empty_feed_checks_nothing():
    [reason] = ge.lint(ge.Filter("speed > 1"), feed(speed=[1]).iloc[:0]).unchecked["reason"]
    assert "the feed is empty" in reason


def test_no_text_is_cut_off():
    findings = ge.lint(ge.Filter("speed > 9", name="Faster than any truck can go") | ge.NoOperation(), VISIT)
    for shown in (
        findings._repr_html_(),
        findings.unchecked._repr_html_(),
        repr(findings.unchecked[["reason"]]),
    ):
        assert "received 3 events and sent none." in shown
