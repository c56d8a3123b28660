"""The folder for the administrator, and the check of what the server then sent."""

import csv
import json
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.cli import main
from tests.builders import values
from tests.config.exports import YARDS, comparison, component, export, processor, recording
from tests.runners.live.helpers import until

DRIVERS = pd.DataFrame({"van": ["007"], "phone": ["+49171"], "pin": ["hunter2"]})
VANS = ge.as_feed(
    pd.DataFrame(
        {
            "id": ["007", "B", "007", "007", "B"],
            "time": pd.date_range("2024-05-01T08:00Z", periods=5, freq="10s"),
            "speed": [70.5, 80, 90, 10, 85],
            "note": ["+49171", "=1+1", 'a, "b"', None, "'-x"],
            "lon": [0.5, 0.5, 0.5, 3, 3],
            "lat": 0.5,
        }
    ),
    "Vans",
)


def service():
    yards = YARDS.frame.assign(gate_code="hunter2")
    return ge.Service(
        {
            "in a yard": ge.Filter(ge.spatial("inside", yards))
            | ge.FileEnricher(DRIVERS, "van", "id", "phone"),
            "../speeding": ge.IncidentDetector("speed > 65") | ge.MessageFormatter("<script>${trackId}"),
            "never": ge.Filter("speed > 999"),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return ge.build_sheet(service(), VANS).save(tmp_path_factory.mktemp("saved") / "hand-over").parent


def test_it_holds_all_that_is_needed_and_says_so(folder):
    files = [each for each in folder.rglob("[!.]*") if each.is_file() and each.suffix != ".csvt"]
    page = (folder / "build sheet.html").read_text(encoding="utf-8")
    names = {each.relative_to(folder).as_posix() for each in files} - {"build sheet.html"}
    assert names == {
        *("feed.csv", "geofences/Yards.geojson", "tables/FileEnricher.csv", "expected.json"),
        *("expected/in a yard.csv", "expected/_speeding.csv", "expected/never.csv"),
    }
    assert all(f">{name}</a>" in page for name in names) and "<svg" in page
    assert "TRACK_ID" in page and "Vans-FileEnricher" in page and "<script>${" not in page
    assert not [each for each in files if b"hunter2" in each.read_bytes()]
    table = (folder / "tables/FileEnricher.csv").read_text(encoding="utf-8")
    assert table.split() == ["van,phone", "String,String", "007,+49171"]
    assert ge.read_feed(folder / "expected/in a yard.csv")["note"].tolist() == VANS["note"].tolist()[:3]


def test_it_replaces_an_earlier_handover_and_nothing_else(tmp_path):
    ge.build_sheet(service(), VANS).save(tmp_path / "a")
    ge.build_sheet(ge.NoOperation()).save(tmp_path / "a")
    assert [each.name for each in (tmp_path / "a").glob("[!.]*")] == ["build sheet.html"]
    for place in (tmp_path / "a", tmp_path):
        (place / "mine.txt").write_text("mine", encoding="utf-8")
        with pytest.raises(ValueError, match=r"hand-over|mine\.txt"):
            ge.build_sheet(ge.NoOperation()).save(place)
        assert (place / "mine.txt").exists()


def test_a_handover_of_version_1_is_still_checked_and_replaced(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version_1.handover.zip"), tmp_path)
    assert main(["replay", str(tmp_path), "--expect", str(tmp_path / "expected")]) == 0
    ge.build_sheet(ge.NoOperation()).save(tmp_path)
    assert not (tmp_path / "expected.json").exists()


def test_an_export_that_cannot_be_played_is_saved_without_its_secrets(tmp_path):
    mail = component("transport", "SMTP", password="hunter2", host="hunter2")
    config = ge.read_config(export(tmp_path, processor("Mine", "com.example", key="hunter2"), connector=mail))
    sheet = ge.build_sheet(config.services["S"], config.read_feed(recording(tmp_path)))
    with pytest.warns(ge.GeoEventWarning, match="no outputs to expect"):
        page = sheet.save(tmp_path / "saved").read_text(encoding="utf-8")
    assert "could not be replayed" in page and "hunter2" not in page


def test_several_feeds_are_one_file_in_the_order_of_the_replay(tmp_path):
    engines = ge.as_feed(pd.DataFrame({"id": "B", "time": VANS["time"][:2] + pd.Timedelta("1s")}), "Engines")
    page = ge.build_sheet(ge.NoOperation(), VANS, engines).save(tmp_path / "saved")
    lines = (page.parent / "feed.csv").read_text(encoding="utf-8").splitlines()
    assert [line[0] for line in lines] == list("VEVEVVV")


def test_an_output_that_mixes_definitions(tmp_path):
    notes = ge.as_feed(pd.DataFrame(VANS[["id", "time", "note"]]), "Notes")
    saved = (
        ge.build_sheet(ge.NoOperation(), {"Vans": VANS, "Twins": VANS, "Notes": notes})
        .save(tmp_path / "a")
        .parent
    )
    assert main(["replay", str(saved), "--expect", str(saved / "feed.csv")]) == 0
    assert main(["replay", str(saved), "--expect", str(saved / "expected")]) == 0


@pytest.mark.parametrize(
    "feed",
    [
        VANS,
        ge.as_feed(pd.DataFrame(VANS[["id", "note"]]), "Notes", every="1s"),
        ge.datasets.harbor().head(5),
        VANS.drop(columns=["lon", "lat"]).pipe(ge.as_feed, "Shapes"),
    ],
    ids=["timed", "with no time of its own", "ships", "shapes"],
)
def test_the_simulators_file_gives_the_same_events(feed, tmp_path):
    ge.write_feed(feed, file := tmp_path / "feed.csv", format="simulator")
    fields = list(ge.definition_of(feed).fields)
    source = ge.sources.TCP(0, like=feed)
    with ge.Live(ge.NoOperation(), source) as live:
        with socket.create_connection(("127.0.0.1", source.port)) as simulator:
            simulator.sendall(file.read_bytes())
        until(lambda: live.counts["received"] + live.counts["malformed"] == 5)
    assert [values(live.recent()[field]) for field in fields] == [values(feed[field]) for field in fields]


def as_the_server_has_them():
    """Each output's events with the wall clock in them, and with the incident that expires once the feed has ended."""
    run, sent = ge.replay(service(), VANS, until="10min"), {}
    for output in ("in a yard", "../speeding"):
        frame = pd.DataFrame(run[output]).drop(
            columns=["received_time", "body", "subject", "to"], errors="ignore"
        )
        if "status" in frame:
            frame = frame.assign(
                id="guid", timestamp=pd.Timestamp.now("UTC"), duration=3, openCondition="(speed > 65)"
            )
        frame["geometry"] = [
            {"x": each.x, "y": each.y, "spatialReference": {"wkid": 4326}} for each in frame["geometry"]
        ]
        sent[output.replace("../", "")] = (
            frame.astype(object).where(frame.notna(), None).to_dict("records")[::-1]
        )
    return sent


def as_json(file, events):
    """An array for each moment, with dates as milliseconds and no nulls."""
    arrays = ([{field: value for field, value in each.items() if value is not None}] for each in events)
    text = "\n".join(json.dumps(each, default=lambda date: date.value // 10**6) for each in arrays)
    Path(f"{file}.json").write_text(text, encoding="utf-8")


def as_features(file, events):
    features = [
        {
            "geometry": each.pop("geometry"),
            "attributes": {"OBJECTID": 1} | {k.upper(): v for k, v in each.items()},
        }
        for each in events
    ]
    Path(f"{file}.json").write_text(json.dumps({"features": features}, default=str), encoding="utf-8")


def as_text(file, events):
    """No header, the definition's name first, and a new file for each line."""
    for number, each in enumerate(events):
        with open(f"{file}{number}.csv", "w", encoding="utf-8", newline="") as opened:
            csv.writer(opened).writerow(
                ["Made-up", *(each | {"geometry": json.dumps(each["geometry"])}).values()]
            )


def as_a_report(file, events):
    rows = pd.DataFrame(events).assign(geometry=[json.dumps(each["geometry"]) for each in events])
    Path(f"{file}.csv").write_text(
        "Sent today\n \n" + rows.to_csv(sep=";", decimal=",", index=False), encoding="utf-8"
    )


def compared(folder, sent, write, tmp_path, capsys):
    for output, events in sent.items():
        write(tmp_path / f"{output}_2027-01-02_09-00", events)
    return main(["replay", str(folder), "--expect", str(tmp_path)]), capsys.readouterr().out


@pytest.mark.parametrize("write", [as_json, as_features, as_text, as_a_report])
def test_a_server_that_agrees(folder, write, tmp_path, capsys):
    status, text = compared(folder, as_the_server_has_them(), write, tmp_path, capsys)
    assert status == 0 and text.count("as expected") == 3, text
    assert "timestamp" in text and "timer" in text


@pytest.mark.parametrize("write", [as_json, as_features, as_text])
def test_a_server_that_differs(folder, write, tmp_path, capsys):
    sent = as_the_server_has_them()
    last, _, first = sent["in a yard"]
    sent["in a yard"] = [first, last | {"speed": 91}, first | {"id": "C"}]
    sent["speeding"] = [
        each for each in sent["speeding"] if (each["trackId"], each["status"]) != ("B", "Started")
    ]
    status, text = compared(folder, sent, write, tmp_path, capsys)
    assert status == 1 and text.splitlines()[:6] == [
        "in a yard: 3 differences",
        "  extra: track C at 2024-05-01T08:00:00Z",
        "  missing: track B at 2024-05-01T08:00:10Z, from position 1",
        "  different: track 007 at 2024-05-01T08:00:20Z, from position 2: speed should be '90', and is '91'",
        "../speeding: 1 difference",
        "  missing: track B, from position 1",
    ]


@pytest.mark.parametrize(("at_that_hour", "status"), [([0, 1, 2, 3, 4], 0), ([3], 0), ([0, 1], 1)])
def test_the_hour_at_which_the_file_is_played_does_not_count(at_that_hour, status, tmp_path):
    in_the_morning = ge.Filter(ge.where("HOUR(time) = 8") | "speed < 20")
    folder = ge.build_sheet(in_the_morning, VANS).save(tmp_path / "saved").parent
    ge.write_feed(VANS.iloc[at_that_hour], sent := tmp_path / "output.csv", format="simulator")
    assert main(["replay", str(folder), "--expect", str(sent)]) == status


def test_a_file_that_is_missing_or_belongs_nowhere(folder, tmp_path, capsys):
    status, text = compared(folder, {"other": []}, as_json, tmp_path, capsys)
    assert status == 1 and "no output has this file" in text and "3 events should come" in text


def test_a_servers_files_against_a_replay_of_its_export(tmp_path, capsys):
    path = export(tmp_path, f"<filter>{comparison('load', '>', '5')}</filter>")
    (tmp_path / "sent").mkdir()
    arguments = ["replay", str(path), "--feed", str(recording(tmp_path)), "--expect", str(tmp_path / "sent")]
    for load, status in ((12, 0), (13, 1)):
        recording(tmp_path / "sent", [f'GPS,O\'Hare,5/1/2024 8:00:01 AM,,{load},"0.5,2.5,0"'], "log.txt")
        assert main(arguments) == status
    assert "load should be '12', and is '13'" in capsys.readouterr().out


def test_a_handover_of_version_1_and_one_that_is_newer(tmp_path, capsys):
    stored = {"output": "out", "fields": {"id": "String"}, "compared": ["id"], "track": "id", "time": None}
    stored |= {"events": [["T1"]], "positions": [0], "uncertain": [], "paced_by": []}
    sent = recording(tmp_path, ["GPS,T1"], "out.csv")
    for version, status in ((1, 0), (2, 2)):
        (tmp_path / "expected.json").write_text(
            json.dumps({"version": version, "outputs": [stored]}), encoding="utf-8"
        )
        assert main(["replay", str(tmp_path), "--expect", str(sent)]) == status
    assert "newer" in capsys.readouterr().err
