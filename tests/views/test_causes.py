"""What the Stepper says of each pitfall, and that it keeps calm about a correct service."""

import json

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests import pitfalls
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.analysis.test_traits import OddOnes
from tests.builders import at, feed
from tests.processors.test_user import Quiet
from tests.widgets.screens import act, band, drawn, faults, finding, linted, marks, row, side, targets, why

SHIPS, COUNTIES = ge.datasets.harbor(), ge.datasets.counties()


def test_the_node_that_hid_a_ships_events_is_named_and_they_are_counted():
    stepper = pitfalls.order(True)
    [fault] = faults(stepper)
    assert "hid this track's 16 earlier events" in fault["cause"] and fault["culprits"] == ["node Filter"]
    assert fault["what"].endswith("county is null, and should be New York.")
    assert band(stepper, "node GeoTagger")[-2:] == ["", "inside Kings"]
    assert "Filter hid this track's 16 earlier events from GeoTagger." in stepper.run.explain(2521)
    assert " hid " not in stepper.run.explain(2520)
    assert finding(stepper)["count"].startswith("39 of 99 exits")
    assert targets(stepper)["Starved enter exit"] == (39, True)


def test_explain_counts_for_each_node_since_the_last_event_that_arrived():
    service = ge.Filter("n <> 1 AND n <> 4") | ge.Choice({"low": "n <> 3"})["low"] | ge.GeoTagger(F, "exit")
    run = ge.replay(service, track(*[IN] * 7, n=range(7)))
    assert "Filter hid this track's previous event from GeoTagger." in run.explain(2)
    assert "Filter (1) and Choice (1) hid this track's 2 earlier events" in run.explain(5)
    assert " hid " not in run.explain(6)


@pytest.mark.parametrize(
    ("places", "position", "title", "words"),
    [((IN, None, OUT), 3, "lost", "had no geometry"), ((IN, IN, (0, 0), IN, IN), 3, "false", "(0, 0)")],
)
def test_a_bad_location_is_blamed_on_the_feed(places, position, title, words):
    [fault] = faults(ge.Stepper(tagged("exit"), track(*places), position=position))
    assert fault["culprits"][0].startswith("feed") and title in fault["title"] and words in fault["cause"]


def test_an_event_can_have_several_faults_and_the_diamond_is_on_the_wrong_field():
    fences, patchy = ge.datasets.campus_fences(), ge.datasets.campus()
    patchy.loc[[2, 4], "geometry"] = None
    enter = ge.GeoTagger(fences, "enter", field="entered", name="Enter")
    stepper = ge.Stepper(enter | ge.GeoTagger(fences, "exit", field="left", name="Exit"), patchy, position=4)
    assert [each["node"] for each in faults(stepper)] == ["Enter"]
    assert (
        row(stepper, "output output")[-1] == "entered = Hippo,Campus"
        and row(stepper, "node Exit", "mark")[-1] != "fault"
    )
    stepper.seek(6)
    assert {each["node"] for each in faults(stepper)} == {"Enter", "Exit"}


def test_an_old_location_is_said_to_be_compared_with_the_fence_as_it_is_now():
    def storm(west):
        return gpd.GeoDataFrame({"name": ["Storm"]}, geometry=[shapely.box(west, 50, west + 1, 51)], crs=4326)

    fences = ge.Geofences(storm(20))
    fences.replace(storm(10), at=at(0.5))
    [[_, words]] = why(ge.Stepper(ge.GeoTagger(fences, "enter"), track(IN, IN), position=2))["steps"]
    assert "is inside Storm as the fences are now" in words


def test_fences_that_touch_differ_in_colour():
    tones = ge.Stepper(tagged("exit", COUNTIES), SHIPS[:5])._replay.sides[0].fences.tones
    touching = COUNTIES.frame.sjoin(COUNTIES.frame).query("name_left != name_right")
    assert len(touching) and (touching["name_left"].map(tones) != touching["name_right"].map(tones)).all()


def test_a_forgotten_track_is_blamed_on_the_cache():
    cramped = tagged("exit", ge.Geofences(F.frame, max_tracks=1))
    stepper = ge.Stepper(cramped, track(IN, IN, OUT, id=list("aba")), position=3)
    assert (
        faults(stepper)[0]["culprits"] == ["node GeoTagger"]
        and row(stepper, "node GeoTagger")[1] == "evicted"
    )


def test_a_correct_service_gets_no_warning_colour():
    stepper = linted(ge.Stepper(tagged("exit", COUNTIES), SHIPS[:2600], position=2522))
    assert not any(is_fault for _, is_fault in targets(stepper).values())
    assert "fault" not in marks(stepper) and '"mark": "fault"' not in json.dumps(side(stepper))
    assert not stepper.jump("null tag") and not stepper.jump("fault")


def test_an_eviction_that_costs_nothing_is_no_fault():
    gps = track(9.1, 9.2, id=["a", "b"])
    feeds = {"GPS": gps, "Engine": feed(id=["b"], seconds=[5])}
    stepper = linted(ge.Stepper(ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=1), feeds))
    a, b = ([[point.x, point.y]] for point in gps.geometry)
    assert stepper.jump("eviction") and targets(stepper)["Eviction"] == (1, False) and not faults(stepper)
    assert marks(stepper) == {"evicted": a, "held": b} and drawn(stepper, "current")[0]["marks"] == a
    assert side(stepper)["strip"]["key"] == "a" and row(stepper, "node EventJoiner") == ["held", "evicted"]
    stepper.step()
    assert marks(stepper) == {"evicted": a, "sent": b} and drawn(stepper, "join")[0]["marks"] == b
    assert (
        row(stepper, "node EventJoiner") == ["held", "joined"] and band(stepper, "node EventJoiner")[-1] == ""
    )


def test_a_late_join_is_called_late_and_a_lost_one_lost():
    stepper, titles = pitfalls.join_eviction(False), set()
    while stepper.jump("fault"):
        titles |= {(why(stepper)["mark"], each["title"]) for each in faults(stepper)}
    assert titles == {("sent", "This join is late"), ("held", "This join never fires")}


def test_a_record_that_a_late_join_used_up_is_not_called_evicted():
    trucks = [f"T{number}" for number in range(1, 51)]
    gps, engine = (
        feed(id=trucks * len(times), seconds=[time for time in times for _ in trucks])
        for times in (range(2, 22), [2.5, 7.5, 12.5, 17.5])
    )
    service = ge.merge(ge.Input("GPS") | ge.EventVolumeController(5), ge.Input("Engine"))
    service |= ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=36)
    stepper, told = linted(ge.Stepper(service, {"GPS": gps, "Engine": engine}, node="EventJoiner")), set()
    stepper.follow("T1")
    while stepper.jump("fault"):
        told |= {(row(stepper, "node EventJoiner")[-2], each["cause"]) for each in faults(stepper)}
    assert (
        "joined",
        "The GPS record of 08:00:17 was used up by a late join, after an earlier eviction.",
    ) in told
    assert not any(before == "joined" and cause.endswith(" first.") for before, cause in told)


def test_a_ghost_is_a_fault_while_its_row_stays_and_is_drawn_where_that_is():
    fleet = [{"id": ["a", "b"], "lon": [9, 10], "n": [1, 1]}, {"id": ["a", "b"], "lon": [9, 11], "n": [1, 0]}]
    fleet += [{"id": ["a"], "lon": [9], "n": [1]}] * 6
    polls = ge.Polls({at(60 * n): pd.DataFrame(each).assign(lat=50) for n, each in enumerate(fleet)})
    stepper = linted(ge.Stepper(ge.Filter("n = 1") | ge.UpdateFeature(), polls))
    stepper.follow("b")
    stepper.step(8, by="poll")
    assert faults(stepper)[0]["lasts"] and row(stepper, "node UpdateFeature")[-1] == "row stays"
    assert marks(stepper)["orphan"] == drawn(stepper, "current")[0]["marks"] == [[10, 50]]


def test_a_stale_value_names_the_cached_one_and_the_tables():
    stepper = pitfalls.stale_value(False)
    assert why(stepper)["title"] == "Sent to output, with a stale value"
    assert "the layer has crew = Night, but the copy with crew = Evening" in why(stepper)["steps"][0][1]
    assert row(stepper, "node FieldEnricher") == ["miss", "hit", "hit", "stale", "stale"]
    [fault] = faults(linted(stepper))
    assert fault["what"].endswith("crew is Evening, and should be Night.")
    assert "cache_refresh='0s'" in finding(stepper)["advice"]


@pytest.mark.parametrize(
    ("room", "change"), [(None, -1), (3, -1), (3, 31)], ids=["roomy", "full", "changing"]
)
def test_an_expiry_is_a_moment_of_the_track_whose_record_it_was(room, change):
    ids = list("abacdaebbcfadceb" * 4)
    rota = pd.DataFrame(
        {"id": list("abcde") * 2, "crew": range(10), "since": [at(-9)] * 5 + [at(change)] * 5}
    )
    table = ge.FeatureTable(rota, valid_from="since")
    enricher = ge.FieldEnricher(table, "id", "id", "crew", cache_refresh="4500ms", max_records=room)
    stepper, seen = ge.Stepper(enricher, feed(id=ids)), 0
    while stepper.jump("record expired"):
        assert f"record {side(stepper)['strip']['key']} expires" in why(stepper)["steps"][0][1]
        seen += 1
    assert seen == ge.replay(enricher, feed(id=ids)).summary()["record expired"].item() > 5


def test_the_backlog_has_its_value_for_now():
    layer = ge.FeatureTable(pd.DataFrame({"id": range(4), "crew": "day"}), latency=2)
    stepper = ge.Stepper(ge.FieldEnricher(layer, "id", "id", "crew"), feed(id=range(4)), position=4)
    last = stepper.run.backlog("FieldEnricher").iloc[-1]
    assert side(stepper)["counts"]["rates FieldEnricher"] == [0, 0, 4, last["backlog"], 1000 * last["delay"]]


def test_the_cache_starts_with_the_current_events_row_and_a_followed_track_keeps_its_lane():
    stepper = ge.Stepper(ge.EventVolumeController("20min"), SHIPS, position=2522)
    act(stepper, "tab", "cache")
    rows = side(stepper)["cache"]["rows"]
    assert rows[0]["values"][0] == "SEYMOUR B DURST (367659980)" and len(rows) == 25
    stepper.follow(367659980)
    stepper.seek(2600)
    act(stepper, "tab", "overview")
    own = [each for each in side(stepper)["overview"]["arrivals"] if each[1] == "367659980"]
    assert len(own) == 17 and [each[4] for each in own] == [1] + [0] * 16


def test_a_cache_kept_by_another_field_starts_with_this_events_key():
    routes = pd.DataFrame({"route": ["x", "y"], "line": ["red", "blue"]})
    enricher = ge.FieldEnricher(routes, "route", "route", "line")
    stepper = ge.Stepper(enricher, feed(id=[1, 2, 1], route=list("xyx")), position=3)
    act(stepper, "tab", "cache")
    assert side(stepper)["cache"]["rows"][0]["values"][:2] == ["x", "red"]
    assert band(stepper, "node FieldEnricher") == ["line = red"] * 2


def test_processors_that_nothing_has_heard_of_get_their_rows_and_bands():
    stepper = ge.Stepper(OddOnes() | ge.GeoTagger(F, "exit"), track(OUT, IN, OUT), position=3)
    assert row(stepper, "node OddOnes", "mark") == ["sent", "dropped", "sent"]
    assert band(stepper, "node OddOnes") == ["turn 1", "turn 2", "turn 3"]
    assert faults(stepper)[0]["culprits"] == ["node OddOnes"]
    stepper = ge.Stepper(Quiet(), feed(id=["a", "a", "b"], n=[4, 5, 6], seconds=[0, 1, 100]), position=2)
    assert why(stepper)["steps"] == [["Quiet", "dropped: known (n is 5)"]]
    stepper.follow("a")
    stepper.step()
    assert band(stepper, "node Quiet") == ["n was 4", "n was 5", ""]


def test_a_remembers_method_that_raises_is_named_in_its_band():
    class Careless(ge.Processor):
        def handle(self, event):
            yield event

        @ge.remembers
        def recall(self, track):
            return {}[track]

    [words] = band(ge.Stepper(Careless(), feed(id=["a"]), position=1), "node Careless")
    assert words.startswith("its @remembers method raised KeyError('a'). It should return None")


def test_events_with_no_track_are_not_joined_by_a_trail():
    loose = ge.as_feed(pd.DataFrame({"lon": [9, 12, 9.1, 12.1], "lat": 50}), every="1s")
    stepper = ge.Stepper(ge.NoOperation(), loose, position=4)
    assert drawn(stepper, "trail") == [] and len(marks(stepper)["sent"]) == 4
