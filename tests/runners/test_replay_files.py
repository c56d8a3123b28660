import threading
import warnings

import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.runners.files.ordering import merged, read_ahead
from geoevent_nb.schema.frames import to_batch
from tests.builders import feed
from tests.conformance import feeds
from tests.runners.file_runs import (
    assert_as_replayed,
    fleet_service,
    harbor_files,
    in_small_chunks,
    on_cluster,
)
from tests.service.test_graphs import services

both_runners = pytest.mark.parametrize("run_files", [ge.replay_files, on_cluster], ids=["here", "cluster"])


def csv_files(folder, *files, header="id,time,lon,lat,n"):
    (folder / "in").mkdir()
    for number, rows in enumerate(files):
        (folder / "in" / f"day_{number}.csv").write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    return folder / "in"


def at(*times, track="a", n="1"):
    return [f"{track},{time},10.{row + 1},50.5,{n}" for row, time in enumerate(times)]


def on(day, *times, **others):
    return at(*(time and f"{day} {time}" for time in times), **others)


MAY, AUTUMN = "2024-05-01", "2024-10-27"
BERLIN = {"tz": "Europe/Berlin"}
EDGES = {
    "a null time starts a file": ([on(MAY, "08:00", "08:05"), on(MAY, "", "08:20")], {}),
    "a file has only null times": ([on(MAY, "08:00", "08:05"), on(MAY, "", ""), on(MAY, "", "08:20")], {}),
    "the first file has only null times": ([on(MAY, "", ""), on(MAY, "08:10", "08:20")], {}),
    "a null time follows a late row": ([on(MAY, "08:00", "08:30", "08:05"), on(MAY, "", "08:20")], {}),
    "and the files' order is kept": (
        [on(MAY, "08:00", "08:30", "08:05"), on(MAY, "", "08:20", "08:40")],
        {"order": "file"},
    ),
    "a file has only rows that are no events": ([on(MAY, "08:00", "08:05"), ["a,,,,7"], on(MAY, "08:20")], {}),
    "the clocks go back between files": (
        [on(AUTUMN, "01:50", "02:20", "02:50"), on(AUTUMN, "02:10", "02:40", "03:10")],
        BERLIN,
    ),
    "they go back inside a file, and the hour goes on": (
        [on(AUTUMN, "01:50", "02:50", "02:10"), on(AUTUMN, "02:20", "02:40"), on(AUTUMN, "", "03:10")],
        BERLIN,
    ),
    "they go back in each track's files": (
        [on(AUTUMN, *half, track=track) for track in "ab" for half in (["01:40", "02:50"], ["02:10", "03:10"])],
        BERLIN,
    ),
    "they go back, newest first": (
        [on(AUTUMN, "03:10", "02:40", "02:10"), on(AUTUMN, "02:50", "02:20", "01:50")],
        BERLIN,
    ),
    "a later file says which is the day": ([on("01/05/2024", "08:00", "08:05"), on("13/05/2024", "08:00")], {}),
    "a later file has decimals": ([on(MAY, "08:00", "08:05"), on(MAY, "08:10", n="1.5")], {}),
    "a later file has a null": ([on(MAY, "08:00", "08:05"), on(MAY, "08:10", n="")], {}),
    "only a later file has values": ([on(MAY, "08:00", "08:05", n=""), on(MAY, "08:10")], {}),
    "a later id has a leading zero": ([on(MAY, "08:00", "08:05", track="7"), on(MAY, "08:10", track="007")], {}),
    "a later file comes first": ([on(MAY, "09:00", "09:05"), on(MAY, "09:10"), on(MAY, "09:15"), on(MAY, "08:00")], {}),
    "a file is empty": ([[], on(MAY, "08:00", "08:05"), [], on(MAY, "08:10")], {}),
    "the rows are spaced evenly": ([at("", "", ""), at("", "")], {"time": False, "every": "1min"}),
}  # fmt: skip


@both_runners
@pytest.mark.filterwarnings("ignore::geoevent_nb.GeoEventWarning")
@pytest.mark.parametrize(("files", "options"), EDGES.values(), ids=EDGES)
def test_the_edge_between_files_changes_nothing(run_files, tmp_path, files, options):
    folder, service = csv_files(tmp_path, *files), ge.FieldCalculator("n + 1", "next")
    with in_small_chunks(1):
        result = run_files(service, folder, out=tmp_path / "out", batch_size=1, **options)
    assert_as_replayed(result, service, ge.read_feed(folder, **options))


@both_runners
def test_a_field_that_only_a_later_file_has_is_no_error(run_files, tmp_path):
    folder = csv_files(tmp_path, on(MAY, "08:00", "08:05"))
    (folder / "day_1.csv").write_text(f"id,time,lon,lat,n,fuel\n{on(MAY, '08:10')[0]},3\n", encoding="utf-8")
    with in_small_chunks(1), pytest.warns(ge.GeoEventWarning, match="lacks 'fuel'"):
        result = run_files(ge.Filter("fuel < 5"), folder, out=tmp_path / "out", batch_size=1)
    assert ge.read_feed(result["output"])["fuel"].tolist() == [3]


@both_runners
@pytest.mark.parametrize(("time", "words"), [("01/05/2024 08:00", "day first"), ("", "'time' is empty")])
def test_what_no_later_row_settles_is_an_error(run_files, tmp_path, time, words):
    folder = csv_files(tmp_path, at(time, time), at(time))
    with in_small_chunks(1), pytest.raises(ValueError, match=words):
        run_files(ge.Input(), folder, out=tmp_path / "out")


def test_a_warning_is_given_once_however_many_chunks_earn_it(tmp_path):
    folder = csv_files(tmp_path, *(on(MAY, f"08:0{minute}", "") for minute in range(5)))
    with in_small_chunks(1), warnings.catch_warnings(record=True, action="always") as caught:
        ge.replay_files(ge.Input(), folder, out=tmp_path / "out", batch_size=1)
    [message] = [str(each.message) for each in caught]
    assert "line 3 of day_0.csv" in message and "4 other parts" in message


@pytest.mark.filterwarnings("ignore:.*have the same fields and share")
@settings(max_examples=settings.default.max_examples // 3)
@given(services(), feeds(("A", "B"), most=16), st.sampled_from([2, 5, 100]))
def test_random_services_give_what_replay_gives(tmp_path_factory, service, frames, rows):
    folder = tmp_path_factory.mktemp("run")
    named = {name: folder / f"{name}.parquet" for name in "AB"}
    for frame, path in zip(frames, named.values(), strict=True):
        ge.write_feed(frame, path)
    with in_small_chunks(rows):
        result = ge.replay_files(service, named, out=folder / "out", batch_size=rows)
    assert_as_replayed(result, service, *frames)


@pytest.mark.parametrize("order", ["time", "file"])
def test_ships_in_files_that_cover_the_same_hour(tmp_path, order):
    files = harbor_files(tmp_path)
    with in_small_chunks(1000):
        result = ge.replay_files(fleet_service(), files, out=tmp_path / "out", batch_size=2000, order=order)
    assert_as_replayed(result, fleet_service(), ge.read_feed(files, order=order))


class Numbering(ge.Processor):
    """Has no key, so no cluster takes it. It fails at its `last` event."""

    def __init__(self, last=None):
        self.last, self.seen = last, 0

    def handle(self, event):
        self.seen += 1
        if self.seen == self.last:
            raise RuntimeError("That was the last.")
        yield {**event, "number": None if self.seen > 3 else self.seen}


def test_a_failure_leaves_the_earlier_output_and_nothing_else(tmp_path):
    folder, out = csv_files(tmp_path, on(MAY, "08:00", "08:01", "08:02", "08:03", "08:04")), tmp_path / "out"
    result = ge.replay_files(Numbering(), folder, out=out, batch_size=2)
    with pytest.raises(Exception, match="That was the last"):
        ge.replay_files(Numbering(last=5), folder, out=out, batch_size=2)
    (folder / "day_1.csv").write_bytes(b"id,time\n\xff\xfe\xfd")
    with in_small_chunks(1), pytest.raises(ValueError, match=r"day_1\.csv is not UTF-8"):
        ge.replay_files(Numbering(), folder, out=out, batch_size=2)
    (folder / "day_1.csv").unlink()
    assert [path.name for path in out.iterdir()] == ["output"]
    assert_as_replayed(result, Numbering(), ge.read_feed(folder))


@both_runners
def test_an_output_of_two_definitions_has_a_folder_for_each(run_files, tmp_path):
    given = {"Vans": feed("Vans", id=["a", "b"]), "Buses/Trams": feed("Buses/Trams", route=[1])}
    paths = {name: tmp_path / f"{number}.parquet" for number, name in enumerate(given)}
    for name, path in paths.items():
        ge.write_feed(given[name], path)
    result = run_files(ge.Input(), paths, out=tmp_path / "out")
    assert list(result) == ["output"]
    for name, frame in given.items():
        pd.testing.assert_frame_equal(ge.read_feed(result["output", name]), frame)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson", "gpkg"])
def test_a_point_is_made_only_where_a_shape_is_needed(tmp_path, monkeypatch, suffix):
    ships = ge.repeat(ge.datasets.harbor()[["MMSI", "SOG", "geometry", "received_time"]], 6)
    ge.write_feed(ships, path := tmp_path / f"ships.{suffix}")
    service = ge.GeoTagger(ge.datasets.counties(), "exit") | ge.Filter("geotags IS NOT NULL")
    made, points = [], shapely.points
    monkeypatch.setattr(shapely, "points", lambda x, *y: made.append(len(x)) or points(x, *y))
    result = ge.replay_files(service, path, out=tmp_path / "out")
    assert 0 < sum(made) < len(ships) / 5
    assert_as_replayed(result, service, ge.read_feed(path))


def test_incidents_keep_their_places_and_ids_from_chunk_to_chunk(tmp_path):
    ships = ge.datasets.harbor()[["MMSI", "BaseDateTime", "LON", "LAT", "SOG"]].head(1500)
    ships.assign(LON=ships["LON"].mask(ships.index % 3 == 0)).to_csv(path := tmp_path / "a.csv", index=False)
    service = ge.IncidentDetector("SOG > 0.1", expiry=100)
    with in_small_chunks(200), warnings.catch_warnings(action="ignore"):
        ge.write_feed(ge.read_feed(path), path := tmp_path / "a.parquet")
        result = ge.replay_files(service, path, out=tmp_path / "out", batch_size=200)
    assert_as_replayed(result, service, ge.read_feed(path))


def test_progress_counts_the_rows_as_they_are_read(tmp_path, monkeypatch):
    folder, steps = csv_files(tmp_path, on(MAY, "08:00", "08:05"), on(MAY, "08:10")), []
    monkeypatch.setattr("geoevent_nb.runners.progress._SECONDS_UNSEEN", 0)
    monkeypatch.setattr("tqdm.auto.tqdm.update", lambda self, count: steps.append(count))
    ge.replay_files(ge.Input(), folder, out=tmp_path / "out")
    assert steps == [2, 1]


def test_a_chunk_is_handed_on_before_the_next_is_asked_for():
    chunks = iter([to_batch(feed("GPS", seconds=[second])) for second in (0, 1)])
    assert len(next(merged([chunks], 10))[0]) == 1
    assert len(list(chunks)) == 1


def test_the_next_chunk_is_read_while_this_one_is_worked_on():
    second_is_read = threading.Event()

    def chunks():
        yield 1
        second_is_read.set()
        yield 2

    assert [chunk for chunk in read_ahead(chunks()) if second_is_read.wait(10)] == [1, 2]
