import json
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb import cli
from geoevent_nb.io.files.bundled import bundled
from tests.config.exports import FIELDS, LINES, comparison, export, processor, recording

EXPORT = ge.datasets.harbor_export()
HARBOR = [
    "--feed",
    bundled("data") / "harbor.csv",
    "--geofences",
    f"Counties={bundled('data') / 'counties.geojson'}",
]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


def test_lessons_overwrite_nothing(run, tmp_path):
    assert run("lessons", tmp_path / "new")[0] == 0
    first, second, *_ = sorted((tmp_path / "new").glob("*.ipynb"))
    first.write_text("my notes")
    second.unlink()
    assert "Copied 1 file " in run("lessons", tmp_path / "new")[1]
    assert first.read_text() == "my notes"
    assert second.read_bytes() == (bundled("notebooks") / second.name).read_bytes()


@pytest.mark.parametrize("folder", [[], ["mine"]])
def test_lab_opens_the_first_lesson(run, tmp_path, monkeypatch, folder):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jupyterlab.labapp.main", lambda arguments: calls.append((arguments, Path.cwd())))
    assert run("lab", *folder, "--no-browser", "--port", "8899")[0] == 0
    [([lesson, *rest], cwd)] = calls
    assert rest == ["--no-browser", "--port", "8899"]
    assert cwd.name == (folder or ["geoevent-lessons"])[0]
    assert lesson.startswith("01_") and (cwd / lesson).is_file()


def test_lab_without_jupyterlab(run, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    status, _, error = run("lab")
    assert status == 2 and "pip install jupyterlab" in error


def test_lint_needs_only_the_export(run):
    status, report, _ = run("lint", EXPORT)
    assert status == 1
    assert "County exits > Name the county" in report and "Quiet period: not checked" in report


def test_lint_with_a_feed_names_the_events(run):
    status, report, _ = run("lint", EXPORT, "--service", "County exits", "--json", *HARBOR)
    report = json.loads(report)
    [finding] = [each for each in report["findings"] if each["node"] == "Name the county"]
    assert status == 1 and report["version"] == 1 and report["unsupported"] == []
    assert len(finding["positions"]) >= 39


def test_lint_passes_a_sound_service(run, tmp_path):
    assert run("lint", export(tmp_path, processor("NoOperation")))[:2] == (0, "0 findings in 1 service.\n")


def test_a_service_that_did_not_open_does_not_pass(run, tmp_path):
    status, report, _ = run("lint", export(tmp_path, flow=[("in", "nowhere")]))
    assert status == 2 and "not checked" in report


def test_replay_writes_each_output(run, tmp_path):
    status, report, _ = run("replay", EXPORT, "--service", "County exits", "--out", tmp_path, *HARBOR)
    assert status == 0 and "exit-alerts.csv: 99 events" in report
    assert ge.read_feed(tmp_path / "exit-alerts.csv")["message"].isna().sum() == 39


@pytest.mark.parametrize("suffix", ["csv", "geojson", "parquet"])
@pytest.mark.parametrize("start", ["", ",".join(FIELDS) + "\n"], ids=["bare", "with a header"])
@pytest.mark.filterwarnings("ignore:There is no time")
def test_a_recording_in_many_chunks_gives_what_it_does_whole(run, tmp_path, monkeypatch, suffix, start):
    times = ["01:50", "02:20", "02:50", "", "02:10", "02:40:00.5", "03:10", "01:00"]  # The clocks go back.
    lines = [f'T1,{time and "2024-10-27T" + time},{70 + n},1,"0.5,0.5"' for n, time in enumerate(times)]
    (tmp_path / "feed.csv").write_text(start + "\n".join(lines), encoding="utf-8")
    command = "replay", export(tmp_path), "--feed", tmp_path / "feed.csv", "--tz", "Europe/Berlin"
    with monkeypatch.context() as patch:
        patch.setattr("geoevent_nb.io.formats.table._BLOCK", 70)
        patch.setattr("geoevent_nb.runners.files.in_process.BATCH_SIZE", 2)
        patch.setattr("geoevent_nb.config.feeds.InputFile.feed", None)  # It is never read whole.
        assert "8 events" in run(*command, "--out", tmp_path / "out", "--format", suffix)[1]
    assert run(*command, "--expect", tmp_path / "out")[1].endswith("as expected\n")


@pytest.mark.parametrize("others", [[], ["Other,x"]], ids=["alone", "among another definition's"])
def test_evenly_spaced_events_are_read_in_chunks_too(run, tmp_path, monkeypatch, others):
    inputs = {"in": {"IncomingDataContainsGeoEventDefinition": "true"}}
    definitions = {
        "Engine": {"vin": ("String", "TRACK_ID"), "rpm": ("Long",)},
        "Other": {"note": ("String",)},
    }
    lines = [line for rpm in range(900, 930) for line in (f"Engine,V1,{rpm}", *others)]
    path, out = export(tmp_path, inputs=inputs, definitions=definitions), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr("geoevent_nb.io.formats.table._BLOCK", 70)
        patch.setattr("geoevent_nb.config.feeds.InputFile.feed", None)  # It is never read whole.
        assert (
            run("replay", path, "--feed", recording(tmp_path, lines), "--every", "2s", "--out", out)[0] == 0
        )
    clock = ge.read_feed(min(out.glob("*.csv")))["received_time"]
    assert clock.tolist() == [
        pd.Timestamp(2 * line, unit="s", tz="UTC") for line in range(0, len(lines), 1 + len(others))
    ]


def test_an_output_of_two_definitions_is_two_files(run, tmp_path):
    reducer = processor("FieldReducer", fields="load", eventDefinitionName="Less")
    path = export(tmp_path, reducer, flow=[("in", "out"), ("in", "n0"), ("n0", "out")], output="../log")
    assert run("replay", path, "--feed", recording(tmp_path), "--out", tmp_path / "out")[0] == 0
    assert sorted(file.name for file in tmp_path.glob("out/*.csv")) == ["_log - GPS.csv", "_log - Less.csv"]


def test_an_output_never_replaces_the_feed(run, tmp_path):
    feed = recording(tmp_path)
    assert run("replay", export(tmp_path, output="trucks"), "--feed", feed, "--out", tmp_path)[0] == 0
    assert feed.read_text().splitlines() == LINES and (tmp_path / "trucks (2).csv").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (HARBOR, "Choose one with --service"),
        (["--service", "Speed watch", *HARBOR], "--pass-through"),
        (["--service", "County exits", *HARBOR[:2]], "--geofences"),
        (["--service", "County exits", "--feed", "gone.csv"], "gone.csv"),
    ],
)
def test_an_error_is_one_message(run, tmp_path, arguments, message):
    status, _, error = run("replay", EXPORT, "--out", tmp_path / "out", *arguments)
    assert status == 2 and error.startswith("error: ") and message in error
    assert not (tmp_path / "out").exists()


def fast(tmp_path, speed=40):
    return export(tmp_path, f"<filter>{comparison('speed', '>', str(speed))}</filter>")


def test_what_was_not_checked_is_printed_and_fails_only_with_strict(run, tmp_path):
    status, report, _ = run("lint", fast(tmp_path))
    assert status == 0 and "S: not checked. No feed was given.\n  n0: dead-branch" in report
    assert report.endswith("0 findings in 1 service, but not everything was checked.\n")
    assert run("lint", fast(tmp_path), "--strict")[0] == 1
    assert run("lint", fast(tmp_path), "--strict", "--ignore", "dead-branch:n0")[0] == 0
    assert run("lint", fast(tmp_path), "--strict", "--feed", recording(tmp_path))[0] == 0
    assert run("lint", fast(tmp_path, 999), "--strict", "--feed", recording(tmp_path))[0] == 1


def test_the_json_has_the_changes_and_what_was_not_checked(run):
    status, report, _ = run("lint", EXPORT, "--json", "--pass-through", "--ignore", "fence-skipped", *HARBOR)
    report = json.loads(report)
    assert [(each["code"], each["changes"]) for each in report["findings"]] == [
        ("starved-enter-exit", {"missing": 0, "extra": 0, "different": 39}),
        ("boundary-flapping", None),
    ]
    assert [(each["service"], each["node"]) for each in report["unchecked"]] == [
        ("Speed watch", "Quiet period")
    ]
    assert (status, report["ignored"]) == (1, ["fence-skipped"])


def test_ignoring_every_finding_passes(run):
    ignore = ["--ignore", "starved-enter-exit:Name the county", "--ignore", "boundary-flapping,fence-skipped"]
    arguments = ["lint", EXPORT, "--pass-through", *HARBOR, *ignore]
    assert run(*arguments)[::2] == (0, "")
    assert run(*arguments, "--strict")[0] == 1
    status, report, _ = run(*arguments, "--strict", "--ignore", "*:Quiet period")
    verdict, closing = report.splitlines()
    assert (status, verdict) == (0, "0 findings in 2 services.") and "geoevent-nb stress" in closing
    assert run("lint", EXPORT, "--ignore", "starved")[0] == 2


def test_a_placeholder_that_stops_the_replay_is_an_error_after_the_report(run):
    status, report, error = run("lint", EXPORT, *HARBOR)
    assert status == 2 and "39 of 99 exits" in report and "--pass-through" in error


def replayed(run, tmp_path, path, *options, lines=LINES):
    (tmp_path / "feed.csv").write_text("\n".join(lines))
    return run("replay", path, "--feed", tmp_path / "feed.csv", *options)


@pytest.mark.parametrize("suffix", ["csv", "geojson", "parquet"])
def test_expect_lists_the_events_that_differ(run, tmp_path, suffix):
    earlier = tmp_path / "earlier"
    lines = [f'T{n},2024-05-01T08:00:0{n}Z,{n * 30},1,"0.5,0.5"' for n in range(4)]
    assert replayed(run, tmp_path, fast(tmp_path), "--out", earlier, "--format", suffix, lines=lines)[0] == 0
    stored = (earlier / f"out.{suffix}").read_bytes()
    status, report, _ = replayed(run, tmp_path, fast(tmp_path), "--expect", earlier, lines=lines)
    assert status == 0 and report.endswith(f"out.{suffix}: as expected\n")

    changed = [lines[0], lines[1], lines[2].replace(",1,", ",,")]
    status, report, _ = replayed(run, tmp_path, fast(tmp_path, 20), "--expect", earlier, lines=changed)
    extra, different, missing = report.splitlines()[1:]
    assert (
        status == 1 and extra.startswith("  extra: track T1 at 2024-05-01") and extra.endswith("position 1")
    )
    assert different.startswith("  different: track T2") and different.endswith("load was '1', and is null")
    assert missing.startswith("  missing: track T3") and (earlier / f"out.{suffix}").read_bytes() == stored

    status, report, _ = replayed(run, tmp_path, fast(tmp_path, 999), "--expect", earlier, lines=lines)
    assert status == 1 and report.count("missing: track") == 2


def test_expect_notices_an_output_or_a_field_that_came_or_went(run, tmp_path):
    replayed(run, tmp_path, export(tmp_path), "--out", tmp_path)
    assert replayed(run, tmp_path, export(tmp_path), "--expect", tmp_path)[0] == 0
    status, report, _ = replayed(run, tmp_path, export(tmp_path, output="other"), "--expect", tmp_path)
    assert (
        status == 1 and "no output has this file now" in report and "earlier run has no such file" in report
    )
    reducer = processor("FieldReducer", fields="load", eventDefinitionName="Less")
    status, report, _ = replayed(run, tmp_path, export(tmp_path, reducer), "--expect", tmp_path)
    assert status == 1 and "the field 'load' is gone" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--out DIR"),
        (["--expect", "none"], "Write them first"),
        (["--expect", "a", "--out", "./a"], "overwrite"),
    ],
)
def test_expect_needs_an_earlier_run_and_never_overwrites_it(run, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    status, _, error = replayed(run, tmp_path, export(tmp_path), *options)
    assert status == 2 and message in error


def test_the_options_name_a_feeds_columns(run, tmp_path):
    fields = {
        "unit": ("String",),
        "when": ("Date",),
        "e": ("Double",),
        "n": ("Double",),
        "place": FIELDS["place"],
    }
    path = export(tmp_path, processor("NoOperation"), definitions={"GPS": fields})
    options = ["--time", "when", "--track-id", "unit", "--x", "e", "--y", "n", "--crs", "3857"]
    lines = ["unit,when,e,n", "007,2024-05-01T08:00:00Z,111319.49,0"]
    assert (
        replayed(run, tmp_path, path, "--out", tmp_path, "--format", "parquet", *options, lines=lines)[0] == 0
    )
    output = ge.read_feed(tmp_path / "out.parquet")
    assert dict(ge.definition_of(output).tags) == {
        "TRACK_ID": "unit",
        "TIME_START": "when",
        "GEOMETRY": "place",
    }
    assert output.to_crs(4326).geometry.x.item() == pytest.approx(1)


def test_the_clock_comes_from_a_string_field_of_iso_times(run, tmp_path):
    path = export(tmp_path, definitions={"GPS": FIELDS | {"seen": ("String",)}})
    lines = ['T1,2024-05-01T10:00:00+02:00,1,1,"0.5,0.5"']
    assert replayed(run, tmp_path, path, "--out", tmp_path, lines=lines)[0] == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1].endswith("2024-05-01T08:00:00Z")


def test_expect_with_events_of_one_track_and_moment(run, tmp_path):
    lines = [f'T1,2024-05-01T08:00:00Z,{speed},1,"0.5,0.5"' for speed in (1, 2, 3)]
    replayed(run, tmp_path, export(tmp_path), "--out", tmp_path, lines=lines)
    assert (
        "1 difference\n  missing"
        in replayed(run, tmp_path, export(tmp_path), "--expect", tmp_path, lines=lines[1:])[1]
    )
    assert (
        "another order"
        in replayed(run, tmp_path, export(tmp_path), "--expect", tmp_path, lines=lines[::-1])[1]
    )


def test_expect_reads_a_file_that_a_spreadsheet_saved_again(run, tmp_path):
    replayed(run, tmp_path, export(tmp_path), "--out", tmp_path)
    (tmp_path / "saved").mkdir()
    pd.read_csv(tmp_path / "out.csv", dtype=str).to_csv(tmp_path / "saved" / "out.csv", sep=";", index=False)
    status, text, _ = replayed(run, tmp_path, export(tmp_path), "--expect", tmp_path / "saved")
    assert status == 0 and "as expected" in text
