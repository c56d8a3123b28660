import json

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.io.formats import json_text, table
from tests.runners.file_runs import assert_as_replayed, in_small_chunks


def report(number, **more):
    time = f"2024-05-01T08:{number // 60:02}:{number % 60:02}Z"
    return {"id": "007", "time": time, "lon": 10 + number / 1000, "lat": 50.5, "n": number, **more}


def lines_ending_with(tmp_path, *last, **each):
    """More plain lines than the reader first looks at, and then these."""
    lines = [json.dumps(report(number, **each)) for number in range(120)]
    lines += [line if isinstance(line, str) else json.dumps(report(200) | line) for line in last]
    (path := tmp_path / "vans.ndjson").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return path


LATER = {
    "nothing new": ({}, True),
    "a blank line": ("", True),
    "a new field": ({"fuel": 3}, True),
    "a new date": ({"due": "2024-06-01"}, True),
    "a new time": ({"due": "2024-06-01T08:00:00Z"}, True),
    "decimals": ({"n": 1.5}, True),
    "a null": ({"n": None}, True),
    "a group": ({"engine": {"on": True, "oil": {"bar": 2.5}}}, True),
    "a word among numbers": ({"n": "err"}, False),
    "a number too long for a float": ({"lat": 50.5, "n": 2**64 + 1}, False),
    "a list": ({"faults": [1, 2.5]}, False),
    "a shape": ({"area": {"type": "Point", "coordinates": [1, 2]}}, False),
    "two records on a line": (json.dumps(report(201)) * 2, False),
}


@pytest.mark.filterwarnings("ignore::geoevent_nb.GeoEventWarning")
@pytest.mark.parametrize(("last", "is_plain"), LATER.values(), ids=LATER)
def test_arrow_reads_what_the_general_reader_does(tmp_path, monkeypatch, last, is_plain):
    path, general, calls = lines_ending_with(tmp_path, last, {}), json_text._of_text, []
    monkeypatch.setattr(table, "_BLOCK", 12_000)
    monkeypatch.setattr(json_text, "_of_text", lambda *given: calls.append(1) or general(*given))
    quickly = ge.read_feed(path)
    assert bool(calls) != is_plain
    monkeypatch.setattr(json_text, "_has_a_record_a_line", lambda source: False)
    pd.testing.assert_frame_equal(quickly, ge.read_feed(path))


def test_a_message_counts_blank_lines(tmp_path):
    with pytest.warns(ge.GeoEventWarning, match="line 123 of"):
        ge.read_feed(lines_ending_with(tmp_path, "", "", {"time": None}))


def test_a_waypoint_among_the_reports_is_still_left_out(tmp_path):
    with pytest.warns(ge.GeoEventWarning, match="waypoint"):
        assert len(ge.read_feed(lines_ending_with(tmp_path, {"_type": "waypoint"}, _type="location"))) == 120


@pytest.mark.parametrize("last", [{"n": 1.5}, {"n": "err"}, {"faults": [1]}, {"due": "soon"}])
@pytest.mark.filterwarnings("ignore::geoevent_nb.GeoEventWarning")
def test_a_file_is_replayed_a_block_at_a_time(tmp_path, monkeypatch, last):
    path = lines_ending_with(tmp_path, last, due="2024-06-01T08:00:00Z")
    monkeypatch.setattr(table, "_BLOCK", 5000)
    with in_small_chunks(1):
        result = ge.replay_files(ge.Input(), path, out=tmp_path / "out", batch_size=60)
    assert_as_replayed(result, ge.Input(), ge.read_feed(path))
    with pytest.raises(ValueError, match=r"not valid JSON.*line 121"):
        ge.replay_files(ge.Input(), lines_ending_with(tmp_path, '{"id": '), out=tmp_path / "out")
