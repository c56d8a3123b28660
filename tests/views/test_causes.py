"""What the Stepper says of each pitfall, and that it keeps calm about a correct service."""

import json

import pandas as pd
import pytest

import geoevent_nb as ge
from tests import pitfalls
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.analysis.test_traits import EverySecond, OddOnes
from tests.builders import at, feed
from tests.processors.test_user import Quiet
from tests.widgets.screens import act, band, linted, marks, row, setup, side, targets, why

SHIPS, COUNTIES = ge.datasets.harbor(), ge.datasets.counties()


def drawn(stepper, symbol):
    return [
        each for each in side(stepper)["map"]["drawn"] if each["symbol"] == symbol and not each.get("isOther")
    ]


def test_the_node_that_hid_a_ships_events_is_named_and_they_are_counted():
    stepper = pitfalls.order(True)
    hid = "Filter hid this track's 16 earlier events from GeoTagger."
    assert why(stepper)["cause"].startswith(hid) and why(stepper)["fault"]["cause"] == "node Filter"
    assert why(stepper)["what"].endswith("county is null, and should be New York.")
    assert band(stepper, "node GeoTagger")[-2:] == ["", "inside Kings"]
    assert hid in stepper.run.explain(2521) and " hid " not in stepper.run.explain(2520)
    assert side(linted(stepper))["finding"]["count"].startswith("39 of 99 exits")


def test_the_faults_shown_are_the_events_on_which_the_fix_differs():
    wrong = ge.Filter(ge.spatial("exit", COUNTIES)) | ge.GeoTagger(COUNTIES, "exit", field="yard")
    stepper = ge.Stepper(wrong, SHIPS[:2000])
    history = stepper._moments.sides[0].history
    records = map(history.record, ge.replay(wrong, SHIPS[:2000]).sources().tolist())
    faults = [each["position"] for each in records if each["columns"][each["key"]]["why"]["fault"]]
    assert faults == ge.compare(wrong, tagged("exit", COUNTIES), SHIPS[:2000])["position"].tolist() != []


def test_explain_counts_for_each_node_since_the_last_event_that_arrived():
    service = ge.Filter("n <> 1 AND n <> 4") | ge.Choice({"low": "n <> 3"})["low"] | ge.GeoTagger(F, "exit")
    run = ge.replay(service, track(*[IN] * 7, n=range(7)))
    assert "Filter hid this track's previous event from GeoTagger." in run.explain(2)
    assert "Filter (1) and Choice (1) hid this track's 2 earlier events" in run.explain(5)
    assert " hid " not in run.explain(6)


@pytest.mark.parametrize(
    ("service", "places", "row_id", "words"),
    [
        (tagged("exit"), (IN, None, OUT), "feed", "had no geometry"),
        (tagged("enter"), (IN, (0, 0), IN), "feed", "was at (0, 0)"),
    ],
)
def test_a_bad_location_is_blamed_on_the_feed(service, places, row_id, words):
    stepper = ge.Stepper(service, track(*places), position=3)
    assert why(stepper)["fault"]["cause"].startswith(row_id) and words in why(stepper)["cause"]


def test_fences_that_touch_differ_in_colour():
    tones = ge.Stepper(tagged("exit", COUNTIES), SHIPS[:5])._moments.sides[0].fences.tones
    touching = COUNTIES.frame.sjoin(COUNTIES.frame).query("name_left != name_right")
    assert len(touching) and (touching["name_left"].map(tones) != touching["name_right"].map(tones)).all()


def test_a_forgotten_track_is_blamed_on_the_cache():
    stepper = ge.Stepper(
        tagged("exit", ge.Geofences(F.frame, max_tracks=1)), track(IN, IN, OUT, id=list("aba")), position=3
    )
    assert "room for only 1 track" in why(stepper)["cause"] and row(stepper, "node GeoTagger")[1] == "evicted"


def test_a_correct_service_gets_no_warning_colour():
    stepper = linted(ge.Stepper(tagged("exit", COUNTIES), SHIPS, position=2522))
    assert not any(is_fault for _, is_fault in targets(stepper).values()) and "Null tag" not in targets(
        stepper
    )
    assert "fault" not in marks(stepper) and '"mark": "fault"' not in json.dumps(side(stepper))
    assert not stepper.jump("null tag")
    guarded = ge.Stepper(ge.Filter("GEOMETRY IS NOT NULL") | tagged("exit"), track(IN, None, OUT), position=3)
    assert why(guarded)["fault"] is None


def test_the_evicted_record_is_starred_and_a_joined_one_is_no_longer_held():
    gps = track(9.1, 9.2, id=["a", "b"])
    feeds = {"GPS": gps, "Engine": feed(id=["b"], seconds=[5])}
    stepper = ge.Stepper(ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=1), feeds, position=2)
    a, b = ([[point.x, point.y]] for point in gps.geometry)
    assert marks(stepper) == {"evicted": a, "held": b} and drawn(stepper, "evicted")[0]["marks"] == a
    assert side(stepper)["strip"]["key"] == "a" and row(stepper, "node EventJoiner") == ["held", "evicted"]
    stepper.step()
    assert marks(stepper) == {"evicted": a, "sent": b} and drawn(stepper, "join")[0]["marks"] == b
    assert (
        row(stepper, "node EventJoiner") == ["held", "joined"] and band(stepper, "node EventJoiner")[-1] == ""
    )


def test_a_lost_join_is_put_down_to_its_partners_eviction():
    feeds = {"GPS": track(9.1, 9.2, id=["a", "b"]), "Engine": feed(id=["a"], seconds=[5])}
    stepper = ge.Stepper(ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=1), feeds, position=3)
    assert why(stepper)["what"] == "a should have joined its GPS record of 08:00:00, and waits instead."
    assert why(stepper)["fault"]["cause"] == "node EventJoiner"


@pytest.mark.parametrize("clears", [True, False])
def test_the_joins_called_lost_are_those_that_more_room_would_make(clears):
    feeds = {
        "GPS": track(*[9.1] * 18, id=list("abc") * 6),
        "Engine": feed(id=list("abcabc"), seconds=[2.5, 2.5, 2.5, 11.5, 11.5, 11.5]),
    }
    cramped, roomy = (
        ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=size, clear_after_join=clears)
        for size in (1, None)
    )
    lost = set(ge.replay(roomy, feeds).sources()) - set(ge.replay(cramped, feeds).sources())
    stepper, called_lost = ge.Stepper(cramped, feeds), set()
    for position, event in enumerate(
        sorted((e for each in feeds.values() for e in ge.events(each)), key=lambda e: e.received_time)
    ):
        stepper.follow(event.track_id)
        stepper.seek(position + 1)
        if "should have joined" in why(stepper)["what"]:
            called_lost.add(position)
    assert called_lost == lost != set()


def test_the_rows_left_behind_are_those_that_the_last_poll_lacks():
    polls = ge.Polls({at(n): pd.DataFrame({"id": list(ids)}) for n, ids in enumerate(["abc", "c", "bc"])})
    [words] = setup(ge.Stepper(ge.UpdateFeature(), polls))["sides"][0]["frequencies"].values()
    assert words == "A track goes missing 2 times. The table ends with 1 such row."


def test_a_stale_value_names_the_cached_one_and_the_tables():
    stepper = pitfalls.stale_value(False)
    assert why(stepper)["what"] == "T1 got crew = Evening from the cache. The table now has crew = Night."
    assert row(stepper, "node FieldEnricher") == ["miss", "hit", "hit", "stale", "stale"]


def test_a_row_poll_by_poll_and_its_mark_goes_with_it():
    service = ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1", delete_every="100s")
    stepper = ge.Stepper(service, pitfalls.polls(False))
    stepper.follow("T2")
    stepper.step(4, by="poll")
    assert {symbol: len(places) for symbol, places in marks(stepper).items()} == {"sent": 2, "flagged": 1}
    stepper.step(by="poll")
    assert list(marks(stepper)) == ["sent"] and not any(is_fault for _, is_fault in targets(stepper).values())
    assert drawn(stepper, "seen") == []
    assert row(stepper, "node OrphanDetector")[3] == "flagged"
    assert row(stepper, "node UpdateFeature")[:5] == ["added", "updated", "updated", "updated", "deleted"]


def test_the_cache_starts_with_the_current_events_row_and_a_followed_track_keeps_its_lane():
    stepper = ge.Stepper(ge.EventVolumeController("20min"), SHIPS, position=2522)
    act(stepper, "tab", "cache")
    assert (
        side(stepper)["cache"]["rows"][0]["values"][0] == "367659980"
        and len(side(stepper)["cache"]["rows"]) == 25
    )
    stepper.follow(367659980)
    stepper.seek(2600)
    act(stepper, "tab", "overview")
    own = [each for each in side(stepper)["overview"]["arrivals"] if each[1] == "367659980"]
    assert len(own) == 17 and [each[4] for each in own] == [1] + [0] * 16


def test_a_cache_kept_by_another_field_starts_with_this_events_key():
    routes = pd.DataFrame({"route": ["x", "y"], "line": ["red", "blue"]})
    stepper = ge.Stepper(
        ge.FieldEnricher(routes, "route", "route", "line"), feed(id=[1, 2, 1], route=list("xyx")), position=3
    )
    act(stepper, "tab", "cache")
    assert side(stepper)["cache"]["rows"][0]["values"][:2] == ["x", "red"]
    assert band(stepper, "node FieldEnricher") == ["line = red"] * 2


def test_processors_that_nothing_has_heard_of_get_their_rows_and_bands():
    stepper = ge.Stepper(OddOnes() | ge.GeoTagger(F, "exit"), track(OUT, IN, OUT), position=3)
    assert row(stepper, "node OddOnes", "mark") == ["sent", "dropped", "sent"]
    assert (
        band(stepper, "node OddOnes") == ["turn 1", "turn 2", "turn 3"]
        and row(stepper, "node OddOnes")[1] == "dropped"
    )
    assert why(stepper)["fault"]["cause"] == "node OddOnes"
    stepper = ge.Stepper(EverySecond() | ge.GeoTagger(F, "exit"), track(OUT, IN, OUT), position=3)
    assert row(stepper, "node EverySecond", "mark") == ["sent", "dropped", "sent"]
    assert why(stepper)["fault"]["cause"] == "node EverySecond"
    stepper = ge.Stepper(Quiet(), feed(id=["a", "a", "b"], n=[4, 5, 6], seconds=[0, 1, 100]), position=2)
    assert why(stepper)["steps"] == [["Quiet", "dropped: known (n is 5)"]]
    stepper.follow("a")
    stepper.seek(3)
    assert band(stepper, "node Quiet") == ["n was 4", "n was 5", ""]
