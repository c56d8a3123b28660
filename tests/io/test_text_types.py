import pandas as pd
import pyarrow as pa
import pytest

import geoevent_nb as ge
from geoevent_nb.io.files.schema import Schema
from geoevent_nb.io.formats.table import Request, Table
from geoevent_nb.io.formats.text_types import as_declared
from geoevent_nb.model.errors import listening
from geoevent_nb.model.fields import TEXT, field_type
from geoevent_nb.schema.cells import as_text
from geoevent_nb.schema.origin import Origin
from tests.builders import values

MISFIT = object()
ROWS = 100  # The odd value comes last, past what a first look samples.


def last_value(tmp_path, usual, last):
    cells = [usual] * ROWS + [last]
    lines = [f"A;2024-05-13T08:00:00Z;{cell}\n" for cell in cells]
    (tmp_path / "a.csv").write_text("id;time;reading\n" + "".join(lines), encoding="utf-8")
    return ge.read_feed(tmp_path / "a.csv")["reading"].tolist()[-1]


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("12", "8999999999999999999", 8999999999999999999),
        ("12", "9999999999999999999", "9999999999999999999"),
        ("12", "012", "012"),
        ("12", "12.5", 12.5),
        ("12", "\u00a013\t", 13),
        ("12", "\u221213", -13.0),
        ("1,5", "1.234,5", 1234.5),
        ("1,5", "1 234,5", 1234.5),
        ("1.5", "1,234.5", 1234.5),
        ("2024-05-13T08:00:00Z", "2199-12-31T08:00:00Z", pd.Timestamp("2199-12-31T08:00:00Z")),
    ],
)
def test_the_last_row_has_its_say_in_a_columns_type(tmp_path, usual, last, expected):
    value = last_value(tmp_path, usual, last)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize("last", ["9999-12-31T08:00:00Z", "0001-01-01T00:00:00Z", "2024-02-30T08:00:00Z"])
def test_a_time_that_cannot_be_held_leaves_its_column_as_text(tmp_path, last):
    assert last_value(tmp_path, "2024-05-13T08:00:00Z", last) == last


def test_a_spreadsheets_error_is_null_with_its_line(tmp_path):
    with pytest.warns(UserWarning, match="#DIV/0!.*102"):
        assert pd.isna(last_value(tmp_path, "12", "#DIV/0!"))


def test_line_numbers_run_on_from_block_to_block(tmp_path, monkeypatch):
    monkeypatch.setattr("geoevent_nb.io.formats.table._BLOCK", 200)
    rows = ["A,2024-05-13T08:00:00Z,1"] * 60
    rows[20], rows[30], rows[55] = "", 'A,2024-05-13T08:00:00Z,"\n2"', "A,2024-05-13T08:00:00Z,#N/A"
    (tmp_path / "a.csv").write_text("\n".join(["id,time,reading", *rows]))
    with pytest.warns(UserWarning, match=r"#N/A.*line 58\b"):
        assert len(ge.read_feed(tmp_path / "a.csv")) == 59


def test_blanks_in_sliced_text():
    column = pd.Series(["aa", "b", "NA", "dddd", "e", "ff"], dtype=TEXT)[2:]
    assert as_text(column).to_pylist() == [None, "dddd", "e", "ff"]


ODD_CELLS = [
    *(
        "",
        "0",
        "-0",
        "007",
        "-07",
        "00.5",
        "0.5",
        "-0.5",
        ".5",
        "5.",
        "-",
        ".",
        "1-2",
        "1/2",
        "1.2.3",
        "0,5",
        "1,234",
    ),
    *(
        "1.234,5",
        "1e5",
        "0x1F",
        "+5",
        "NA",
        "#N/A",
        "1234567890123456",
        "0.12345678901234567",
        "9" * 19,
        "é",
        "1 2",
    ),
    *(
        "2024-05-13",
        "2024-02-30T08:00:00Z",
        "2024-05-13T08:00:00",
        "1600-05-13T08:00:00Z",
        "2250-01-01T00:00Z",
    ),
]


@pytest.mark.parametrize("usual", ["12", "-1.5", "1,5", "2024-05-13T08:00:00Z", "2024-05-13 08:00:00"])
def test_the_quick_way_agrees_with_the_patterns(usual, monkeypatch):
    def converted(odd):
        text = pa.chunked_array([[usual] * 60, pa.array(["x", odd, *[usual] * 60, odd])[1:]])
        table = Table({"reading": text}, Origin.numbered("a.csv", "line", len(text)), "CSV", all_text=True)
        with listening(lambda message: None):
            return Schema(Request()).frame([table])[0]["reading"]

    quick = [converted(odd) for odd in ODD_CELLS]
    monkeypatch.setattr("geoevent_nb.io.formats.text_types._parse_plain", lambda text, kind: None)
    for odd, column in zip(ODD_CELLS, quick, strict=True):
        pd.testing.assert_series_equal(column, converted(odd), obj=repr(odd))


@pytest.mark.parametrize("block", [2**22, 2000])
def test_a_feed_can_be_edited_however_many_blocks_it_came_in(tmp_path, monkeypatch, block):
    monkeypatch.setattr("geoevent_nb.io.formats.table._BLOCK", block)
    lines = [f"a,{n},{n}.5,{n % 2 or ''},2024-05-13T08:00Z,2024-05-13T09:00Z,10.5,50.5\n" for n in range(500)]
    (tmp_path / "a.csv").write_text("id,n,v,odd,time,until,lon,lat\n" + "".join(lines))
    feed = ge.read_feed(tmp_path / "a.csv")
    assert feed["n"].tolist() == list(range(500)) and feed["odd"].count() == 250
    for name in feed.columns.drop("received_time"):
        feed.loc[0, name] = feed.loc[1, "until" if name == "time" else name]
    assert feed.loc[0, "v"] == 1.5 and feed.loc[0, "time"] > feed.loc[0, "received_time"]


def test_a_placeholder_for_the_events_time_is_null(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,time\n" + "a,2024-05-13T08:00:00Z\n" * 60 + "a,0001-01-01T00:00:00Z\n"
    )
    with pytest.warns(ge.GeoEventWarning, match="line 62"):
        assert ge.read_feed(tmp_path / "a.csv")["time"].isna().sum() == 1


@pytest.mark.parametrize(
    ("kind", "decimal", "cells", "expected"),
    [
        (
            "Long",
            None,
            ["045", "+5", "3.0", "9007199254740993", "NA", "", None],
            [45, 5, 3, 2**53 + 1, None, None, None],
        ),
        ("Short", None, ["40000", "1.5", "err", "9" * 30], [MISFIT] * 4),
        ("Double", None, ["1e3", "1,234"], [1000, MISFIT]),
        ("Double", ".", ["1,234.5", "1,5"], [1234.5, MISFIT]),
        ("Double", ",", ["1.234,5", "1.234", "2.5"], [1234.5, 1234, 2.5]),
        ("Boolean", None, ["TRUE", "no", "1", "2", "null"], [True, False, True, MISFIT, None]),
        ("String", None, ["NA", "'=1", ""], ["NA", "=1", None]),
    ],
)
def test_text_in_a_declared_type(kind, decimal, cells, expected):
    column, misfits = as_declared(pa.array(cells), field_type(kind), decimal)
    assert values(column) == [None if each is MISFIT else each for each in expected]
    assert misfits.tolist() == [each is MISFIT for each in expected]
