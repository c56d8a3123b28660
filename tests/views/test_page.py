"""What a saved page holds, and what it must not."""

import os
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.views.privacy import withheld_settings
from tests import pitfalls
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.builders import feed
from tests.fake_arcgis import FakeArcGIS
from tests.views.pages import all_text, steppers, unpacked

PRIVATE = {"phone": "SECRET-phone", "api_token": "SECRET-token", "pin": 987654321}


def trucks():
    return track(IN, IN, OUT, OUT, IN, OUT, id=[1, 2] * 3, speed=[5, 6, 7, 8, 9, 4], **PRIVATE)


def starved():
    return ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit")


class Notify(ge.Processor):
    def __init__(self, api_key, options=None):
        self.api_key, self.options, self.password = api_key, options, "SECRET-from-the-environment"
        self.last, self.calls = {}, []

    def handle(self, event):
        self.last[event.track_id] = event
        self.calls.append(f"POST with {self.api_key}")
        if event["speed"] > 100:
            yield ge.Drop("too fast", self.password)
        yield {**event, "receipt": f"sent with {self.api_key}", "hook": self.options["hook"]}


def saved_both_ways(service, feeds, folder, **options):
    """All the text of a Stepper's page and of a report."""
    ge.Stepper(service, feeds, basemap="http://127.0.0.1/{z}/{x}/{y}?token=SECRET").save(
        folder / "a.html", **options
    )
    (findings := ge.lint(service, feeds)).save(folder / "b.html", **options)
    assert findings.fixed is not None and steppers((folder / "b.html").read_text(encoding="utf-8"))
    return all_text(folder / "a.html"), all_text(folder / "b.html")


@pytest.mark.parametrize(
    "rest",
    [
        lambda: (
            ge.FieldMapper(
                {"id": "id", "tel": "phone", "code": "pin", "g": "geotags", "geometry": "geometry"}
            )
            | ge.UpdateFeature()
        ),
        lambda: ge.IncidentDetector("speed > 0", keep_fields=True),
        lambda: Notify("SECRET-key-" + "x" * 150, options={"hook": "https://example.com/SECRET"}),
        lambda: ge.MessageFormatter("SECRET ${speed}", subject="SECRET ${id}", to="SECRET${id}@example.com"),
        lambda: ge.UpdateFeature("id", layer=pd.DataFrame({"id": [1, 9], "owner": "SECRET"})),
    ],
    ids=["copied", "kept", "your own", "message", "table"],
)
def test_no_secret_in_a_field_or_a_setting_reaches_a_page(rest, tmp_path):
    for text in saved_both_ways(starved() | rest(), trucks(), tmp_path):
        assert "SECRET" not in text and "987654321" not in text


@pytest.mark.parametrize(
    "test",
    [
        lambda: ge.Filter("engine.rpm > 1 AND engine.faults[0].code = 'P0420'"),
        lambda: ge.FieldMapper({"id": "id", "motor": "engine"}) | ge.Filter("motor.faults[0].code = 'P0420'"),
        lambda: ge.FieldMapper({"id": "id", "code": "engine.faults[0].code"}) | ge.Filter("code = 'P0420'"),
    ],
    ids=["tested", "renamed", "taken out"],
)
def test_a_groups_other_members_do_not_come_with_one_that_is_tested(test, tmp_path):
    engine = {"rpm": 900, "pin": "SECRET", "faults": [{"code": "P0420", "mechanic": "SECRET"}]}
    stepper = ge.Stepper(test() | ge.UpdateFeature(), feed(id=[1, 2], engine=[engine] * 2))
    stepper.save(tmp_path / "a.html")
    assert "SECRET" not in (text := all_text(tmp_path / "a.html")) and "code: P0420" in text.replace("'", "")
    stepper.save(tmp_path / "a.html", fields=["engine"])
    assert "SECRET" in all_text(tmp_path / "a.html")


def test_a_join_does_not_carry_secrets_in(tmp_path):
    feeds = {"A": trucks(), "B": feed(id=[1, 2, 1], seconds=[1.5, 1.6, 4.5], rpm=[777, 778, 779], **PRIVATE)}
    service = ge.EventJoiner("A", "id", "B", "id", cache_size=1) | ge.Filter("B_rpm > 0")
    for text in saved_both_ways(service, feeds, tmp_path):
        assert "SECRET" not in text and "987654321" not in text and "B_rpm" in text


def test_no_path_or_address_reaches_a_page_and_a_layer_is_asked_once(tmp_path):
    (folder := tmp_path / "SECRET").mkdir()
    (folder / "crews.csv").write_text("truck,crew,home\n1,Day,SECRET\n2,Night,SECRET\n", encoding="utf-8")
    F.frame.to_file(folder / "fences.geojson")
    fences = ge.read_geofences(folder / "fences.geojson")
    rows = [{"truck": 1, "driver": "Ada"}, {"truck": 2, "driver": "Bo"}]
    with FakeArcGIS({"truck": "Integer", "driver": "String"}, rows) as server:
        service = ge.Filter(ge.spatial("exit", fences)) | ge.GeoTagger(fences, "exit")
        service |= ge.FileEnricher(folder / "crews.csv", "truck", "id", "crew")
        service |= ge.FieldEnricher(ge.FeatureLayer(f"{server.url}?token=SECRET"), "truck", "id", "driver")
        ge.Stepper(service, trucks()).save(tmp_path / "once.html")
        assert server.count("query") == 1
        texts = saved_both_ways(service, trucks(), tmp_path)
    for text in texts:
        assert "Ada" in text and "Night" in text and "FileEnricher (file)" in text
        assert "SECRET" not in text and "127.0.0.1" not in text


def test_only_files_layers_and_messages_are_withheld_of_the_built_in_settings():
    nodes = [
        ge.FileEnricher(pd.DataFrame({"a": [1], "b": 2}), "a", "id", "b"),
        ge.MessageFormatter("x", to="y"),
        ge.Filter("n > 1"),
    ]
    assert [withheld_settings(each) for each in nodes] == [["file"], ["body", "to"], []]


def test_it_holds_the_fields_that_are_tested_read_or_named_and_its_foot_lists_them(tmp_path):
    class Sums(ge.Processor):
        def handle(self, event):
            yield {
                **event,
                "twice": 2 * event["read"],
                "all": len([value for value in event.values() if value]),
            }

    fields = {"van_name": "Ada", "renamed": 3, "read": 4, "computed": 5, "asked": 6, "unused": 7}
    service = Sums() | ge.FieldCalculator("computed + 1", "more")
    service |= ge.FieldMapper({"id": "id", "n": "renamed", "u": "unused", "twice": "twice"}) | ge.Filter(
        "n > 0"
    )
    stepper, path = ge.Stepper(service, feed(id=["a"], **fields)), tmp_path / "page.html"
    stepper.save(path, fields="asked")
    data = unpacked(html := path.read_text(encoding="utf-8"))
    held = [name for name, _ in data["events"][0]["fields"]]
    assert set(held) == {"id", *fields} - {"unused"} and f"({', '.join(held)})" in html
    assert data["sides"][0]["records"][0]["columns"]["0"]["added"] == [
        ["output: n", "3"],
        ["output: twice", "8"],
    ]
    with pytest.raises(ge.GeoEventError, match="Did you mean 'asked'"):
        stepper.save(path, fields=["askd"])


def test_a_field_that_decides_a_result_is_held_even_if_no_node_declares_it(tmp_path):
    service = ge.UpdateFeature(delete_where="done = 1")
    ge.Stepper(service, feed(id=["a", "a"], done=[0, 1], **PRIVATE)).save(path := tmp_path / "page.html")
    assert (
        "Row deleted" in all_text(path)
        and '["done", "1"]' in all_text(path)
        and "SECRET" not in all_text(path)
    )


def test_a_message_is_held_when_its_field_is_named(tmp_path):
    ge.Stepper(ge.MessageFormatter("Going ${speed}"), trucks()).save(
        path := tmp_path / "page.html", fields=["body"]
    )
    assert "Going 5" in all_text(path)


@pytest.mark.parametrize("service", ["starved", "joiner", "your own"])
def test_a_page_of_one_track_has_nothing_of_another(service, tmp_path):
    class Meets(ge.Processor):
        def __init__(self):
            self.seen, self.latest = {}, None

        def handle(self, event):
            yield {**event, "after": self.latest}
            self.seen[event.track_id] = self.latest = event["ship_name"]

    both = {"id": ["mine", "OTHER7"] * 3, "ship_name": ["My ship", "OTHER SHIP"] * 3}
    places = track(IN, IN + 0.0123, OUT, OUT + 0.0123, IN, IN + 0.0123, **both)
    feeds = (
        {"A": places, "B": feed(seconds=[0.5 + n for n in range(6)], **both)}
        if service == "joiner"
        else places
    )
    services = {
        "starved": starved(),
        "joiner": ge.EventJoiner("A", "id", "B", "id", cache_size=1),
        "your own": Meets(),
    }
    ge.Stepper(services[service], feeds).save(path := tmp_path / "page.html", tracks=["my ship"])
    assert "My ship" in all_text(path) and "OTHER" not in all_text(path) and ".5123" not in all_text(path)


@pytest.mark.parametrize("more", [{}, {"stops": [["depot"]] * 6}])
def test_a_users_cache_is_in_the_page(tmp_path, more):
    class Last(ge.Processor):
        def __init__(self):
            self.speed = None

        def handle(self, event):
            self.speed = event["speed"]

    ge.Stepper(Last(), trucks().assign(**more)).save(path := tmp_path / "page.html")
    first = min(
        unpacked(path.read_text(encoding="utf-8"))["sides"][0]["records"], key=lambda each: each["at"]
    )
    assert first["cache"][-1]["rows"] == [[0, ["speed", "null", "5"]]]


def test_a_report_has_one_list_of_changes_and_each_stepper_leads_with_its_finding(tmp_path):
    service = ge.EventVolumeController(3) | tagged("exit")
    findings = ge.lint(service, track(IN, IN, IN, None, OUT, OUT, OUT, IN, OUT, IN, IN, IN, OUT))
    findings.save(path := tmp_path / "report.html")
    html = path.read_text(encoding="utf-8")
    assert len(findings) > 1 and html.count("What to change in GeoEvent Manager") == 1
    leading = [f"{each.code}\n{each.node}" for _, each in findings.worst_first() if each.positions]
    assert [each["setup"]["leading"] for each in steppers(html)] == leading


def test_a_feed_past_the_limit_is_refused_and_some_tracks_of_it_are_not(tmp_path):
    stepper = ge.Stepper(
        ge.Filter("n > 5"), feed(id=[n % 100 for n in range(50_001)], n=range(50_001)), position=30_000
    )
    (path := tmp_path / "page.html").write_text("earlier", encoding="utf-8")
    with pytest.raises(ge.GeoEventError, match=r"up to 50,000 events, and this feed has 50,001.*tracks="):
        stepper.save(path)
    assert path.read_text(encoding="utf-8") == "earlier"
    stepper.save(path, tracks=[7])
    events = unpacked(html := path.read_text(encoding="utf-8"))["events"]
    assert [each["position"] for each in events] == list(range(20_007, 40_000, 100))
    assert "holds 200 of 50,001 events, about" in html


@pytest.fixture(params=["stepper", "findings"])
def saver(request):
    return pitfalls.orphan(False) if request.param == "stepper" else ge.lint(starved(), trucks())


def test_a_page_replaces_only_a_page(saver, tmp_path):
    (recording := tmp_path / "trucks.csv").write_text("id\n1\n", encoding="utf-8")
    with pytest.raises(ge.GeoEventError, match=r"ends in \.html.*Write 'trucks\.html'"):
        saver.save(recording)
    assert recording.read_text(encoding="utf-8") == "id\n1\n"


def test_the_old_page_is_whole_when_the_disk_fills(saver, tmp_path, monkeypatch):
    def fills(path, data):
        with path.open("wb") as file:
            file.write(data[:4096])
        raise OSError(28, os.strerror(28))

    (path := tmp_path / "page.html").write_text("earlier", encoding="utf-8")
    monkeypatch.setattr(Path, "write_bytes", fills)
    with pytest.raises(ge.GeoEventError, match=r"page\.html"):
        saver.save(path)
    assert path.read_text(encoding="utf-8") == "earlier" and [each.name for each in tmp_path.iterdir()] == [
        "page.html"
    ]
