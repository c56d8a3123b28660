import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.analysis.stress import trying
from geoevent_nb.mishaps import Late, LateBatch, NoFences, NoGeometry, Repeats, Restart, Stall
from tests.analysis.samples import IN, OUT, F, track
from tests.builders import at, feed
from tests.views.bad_days import HALF_PAST, on_the_ships
from tests.views.families import FAMILIES, random_feeds

COUNTS = ["sent", "missing", "extra", "different"]


def counts(service, *feeds, mishap):
    return ge.stress(service, *feeds, mishaps=[mishap])[COUNTS].iloc[0].tolist()


@pytest.mark.parametrize("name", ["incidents", "silent"])
def test_a_record_that_only_moved_is_the_same_record(name):
    service, ships = on_the_ships(name)
    a_second = Late(1, "1s")
    assert not ge.replay(service, ships, mishap=a_second).output.equals(ge.replay(service, ships).output)
    assert ge.compare(service, service, ships, mishap=a_second).empty


def test_a_comparison_has_recorded_positions():
    points = track(OUT, IN, IN, OUT).assign(received_time=[at(each) for each in range(4)])
    enters = ge.Filter(ge.spatial("enter", F))
    changes = ge.compare(enters, enters, points, mishap=LateBatch(at(1), 1, 5))
    assert changes[["position", "difference"]].values.tolist() == [[2, "extra"]]


def test_timers_past_the_recording_are_no_harm():
    silent, steady = ge.TrackGapDetector(30, check_every=1), feed(id=["a", "b"] * 20)
    assert counts(silent, steady, mishap=LateBatch(at(39), 1, 600))[1:] == [
        0,
        1,
        0,
    ]  # The late track's return.


def test_the_remedy_for_a_restart_was_tried_and_has_its_price():
    arrivals, ships = on_the_ships("arrivals")
    result = ge.stress(arrivals, ships, mishaps=[Restart(HALF_PAST)])
    row = result.iloc[0]
    assert list(result) == ["mishap", *COUNTS, "remedy", "price"]
    assert row[COUNTS].tolist() == [106, 0, 48, 0]
    assert len(ge.compare(row.remedy, row.remedy, ships, mishap=row.mishap)) <= 3
    assert (row.price, len(ge.replay(row.remedy, ships).output)) == (48, 12)
    assert "first_event_triggers_enter=False" in repr(result) and "changes 48 outputs" in result._repr_html_()


def test_a_remedy_with_no_price_comes_before_a_dear_one():
    enters, ships = on_the_ships("enters")
    row = ge.stress(enters, ships, mishaps=NoGeometry(0.05)).iloc[0]
    assert row.price == 0 and "GEOMETRY IS NOT NULL" in repr(row.remedy)


def test_a_longer_gap_outlasts_a_stall():
    result = ge.stress(*on_the_ships("silent"), mishaps=[Stall("2020-06-30 00:20", "12min")])
    assert result["sent"].tolist() == [238] and "Set gap='22min'" in repr(result)


def test_sending_nothing_is_no_remedy():
    parked = track(*[IN] * 6)
    row = ge.stress(ge.Filter(ge.spatial("enter", F)), parked).iloc[0]
    assert (type(row.mishap), row.extra, row.remedy) == (Restart, 1, None) and pd.isna(row.price)


@pytest.mark.parametrize(
    ("service", "kinds"),
    [
        (ge.Filter("id = 'T1'"), [Repeats]),
        (ge.GeoTagger(F), [Repeats, NoGeometry, NoFences]),
        (ge.TrackGapDetector(), [Restart, Stall, LateBatch, Late, Repeats]),
    ],
)
def test_only_what_can_matter_is_tried(service, kinds):
    assert [type(each) for each in ge.stress(service, track(*[IN, OUT] * 6))["mishap"]] == kinds


def test_the_worst_restart_is_given():
    crowd = track(*[OUT] * 12, *[IN] * 5, *[OUT] * 3).assign(received_time=[at(each) for each in range(20)])
    row = ge.stress(ge.Filter(ge.spatial("enter", F)), crowd).iloc[0]
    assert (row.mishap, row.extra) == (Restart(at(14)), 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_needs_no_options(family):
    service, feeds = FAMILIES[family](), random_feeds(family, 1)
    result = ge.stress(service, feeds)
    assert len(result) and "On an ordinary day" in repr(result)
    for row in result.itertuples():
        assert row.sent == sum(map(len, ge.replay(service, feeds, mishap=row.mishap).values()))


def test_each_mishap_costs_one_replay(monkeypatch):
    played = []
    monkeypatch.setattr(
        trying, "Playback", lambda *given, real=trying.Playback: played.append(1) or real(*given)
    )
    ge.stress(ge.EveryNth(2), feed(n=range(9)), mishaps=[Restart(at(3)), [Restart(at(5)), Stall(at(1), 2)]])
    assert len(played) == 3


def test_a_throttle_may_pass_a_neighbouring_event():
    throttle, steady = ge.EventVolumeController(10), feed(n=range(60))
    assert len(ge.compare(throttle, throttle, steady, mishap=Restart(at(21)))) == 7
    assert counts(throttle, steady, mishap=Restart(at(21))) == [7, 0, 1, 0]


def test_an_old_event_over_a_newer_row_is_harm():
    steady = feed(time=[at(each) for each in range(8)])
    result = ge.stress(ge.UpdateFeature(), steady, mishaps=[LateBatch(at(1), 2, 3), Repeats(1, 0)])
    assert result["extra"].tolist() == [2, 0]
    assert "UpdateOnly" in repr(result["remedy"][0]) and result["price"][0] == 0


def test_a_processor_that_fails_on_a_bad_day_is_the_answer(tmp_path):
    class Eastings(ge.Processor):
        def handle(self, event):
            yield {**event, "east": event.geometry.x}

    result = ge.stress(Eastings(), track(*[IN] * 8), mishaps=[NoGeometry(0.5), Repeats(0, 1)])
    assert result["sent"].isna().tolist() == [True, False]
    assert "The service fails" in repr(result) and "NoneType" in repr(result)
    assert "IS NOT NULL" in repr(result["remedy"][0])
    result.save(page := tmp_path / "page.html")
    assert "The service fails" in (text := page.read_text(encoding="utf-8")) and "NoneType" not in text


def test_parts_of_the_result_are_ordinary_frames():
    result = ge.stress(ge.EveryNth(2), feed(n=range(9)))
    assert "ordinary day" not in repr(result[COUNTS]) + repr(result.T) + result[COUNTS]._repr_html_()
    assert repr(result.sort_values("sent").head(1)).count("\n") >= 2
    assert "empty" in repr(ge.stress(ge.EveryNth(2), feed(n=range(9))[:0]))


def test_lint_points_to_stress_if_the_service_remembers():
    findings = ge.lint(ge.Filter(ge.spatial("enter", F)), track(OUT, IN, IN))
    assert not findings
    assert "ge.stress(" in repr(findings).splitlines()[-1] and "ge.stress(" in findings._repr_html_()
    assert "stress" not in repr(ge.lint(ge.Filter("n > 1"), feed(n=range(3))))


def test_it_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("geoevent_nb.runners.progress._SECONDS_UNSEEN", 0)
    ge.stress(ge.EveryNth(2), feed(n=range(9)))
    assert "0/4" in (shown := capsys.readouterr().err) and "mishaps" in shown
