"""Numbers that are held as text, most often because one row has a word."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import feed, one_by_one, values
from tests.runners.file_runs import in_small_chunks


def read(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    return ge.read_feed(path, every="1s", track_id=False)


def both_ways(node, given, field):
    in_a_batch = values(node.process_batch(given)[field])
    assert [event[field] for event in one_by_one(node.copy(), given)] == in_a_batch
    return in_a_batch


@pytest.fixture(params=["err", "no signal", "12 mph"])
def speeds(request, tmp_path):
    return read(tmp_path, f"speed,limit\n100,50.0\n9,50\n{request.param},{request.param}\n")


@pytest.mark.parametrize(
    ("condition", "passed"),
    [
        ("speed > limit", ["100"]),
        ("speed <= limit", ["9"]),
        ("speed > '50'", ["100"]),
        ("speed BETWEEN 0 AND limit", ["9"]),
        ("limit = 50", ["100", "9"]),
        ("limit IN (50, 60)", ["100", "9"]),
    ],
)
def test_a_stray_word_does_not_change_how_the_numbers_compare(speeds, condition, passed):
    assert both_ways(ge.Filter(condition), speeds, "speed") == passed


@pytest.mark.parametrize(
    ("expression", "results"),
    [("speed + 1", [101, 10, None]), ("1 + speed", [101, 10, None]), ("speed + limit", [150, 59, None])],
)
def test_a_stray_word_does_not_make_a_sum_text(speeds, expression, results):
    assert both_ways(ge.FieldCalculator(expression, "sum"), speeds, "sum") == results


def test_they_are_still_numbers_downstream_and_in_an_output(speeds):
    first, add = ge.FieldMapper({"knots": "speed"}), ge.FieldCalculator("knots + 1", "sum")
    assert values(ge.replay(first | add, speeds).output["sum"]) == [101, 10, None]
    assert values(ge.replay(add, ge.replay(first, speeds).output).output["sum"]) == [101, 10, None]


def test_a_frame_with_a_word_is_like_a_file():
    given = ge.as_feed(pd.DataFrame({"speed": ["100", "9", "err"]}), every="1s")
    assert both_ways(ge.FieldCalculator("speed + 1", "sum"), given, "sum") == [101, 10, None]


@pytest.mark.parametrize("dtype", [None, object, "string", "category"])
def test_a_plain_frame_with_a_word_is_like_a_file(dtype):
    plain = pd.DataFrame({"id": list("abc"), "speed": pd.Series(["100", "9", "err"], dtype=dtype)}).assign(
        time="2024-05-01"
    )
    add = ge.FieldCalculator("speed + 1", "sum")
    assert both_ways(add, plain, "sum") == [101, 10, None]
    polls = ge.Polls({pd.Timestamp("2024-05-01"): plain}, "Vans")
    assert values(ge.replay(add, polls).output["sum"]) == [101, 10, None]


def test_a_sensor_that_is_mostly_down_still_gives_numbers(tmp_path):
    given = read(tmp_path, "speed\n" + "err\n" * 200 + "100\n9\n")
    assert both_ways(ge.FieldCalculator("speed + 1", "sum"), given, "sum")[-3:] == [None, 101, 10]


def test_a_word_in_a_later_file_counts_when_files_are_read_in_pieces(tmp_path):
    for name, rows in {"a": "100\n" * 3, "b": "err\n"}.items():
        (tmp_path / f"{name}.csv").write_text(f"speed\n{rows}", encoding="utf-8")
    calculator = ge.FieldCalculator("speed + 1", "sum")
    with in_small_chunks(1):
        run = ge.replay_files(calculator, tmp_path / "*.csv", out=tmp_path / "out", every="1s", batch_size=1)
    assert values(ge.read_feed(run["output"])["sum"]) == [101, 101, 101, None]


def test_a_sensor_that_starts_with_words(tmp_path):
    given = read(tmp_path, "speed\n" + "warming\n" * 1100 + "100\n" * 4000)
    assert values(ge.FieldCalculator("speed + 1", "sum").process_batch(given)["sum"])[-1] == 101


def test_codes_lose_nothing(tmp_path):
    codes = read(tmp_path, "gate\n101\n102\n12A\n")
    assert both_ways(ge.Filter("gate <> 101"), codes, "gate") == ["102", "12A"]
    assert both_ways(ge.FieldCalculator("gate + '!'", "sign"), codes, "sign") == ["101!", "102!", "12A!"]


def test_other_text_is_joined_as_on_the_server():
    given = ge.as_feed(pd.DataFrame({"route": ["12"], "run": ["7"]}), every="1s", track_id=False)
    assert both_ways(ge.FieldCalculator("route + run", "key"), given, "key") == ["127"]


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize(
    ("first", "second", "is_above"),
    [
        ("100", "9", True),
        ("b", "a", True),
        ("2024-05-01", "2024", True),
        ("9007199254740993", "9007199254740992", True),
        ("err", "50", None),
    ],
)
def test_any_text_that_spells_numbers_is_ordered_by_value(first, second, is_above, dtype):
    given = feed(a=pd.Series([first], dtype=dtype), b=pd.Series([second], dtype=dtype))
    assert both_ways(ge.FieldCalculator("a > b", "above"), given, "above") == [is_above]


def test_decimal_commas_with_a_stray_word_are_numbers_too(tmp_path):
    given = read(tmp_path, "speed;limit\n100,5;50,5\n9,5;50,5\nerr;err\n")
    assert both_ways(ge.Filter("speed > limit"), given, "speed") == ["100,5"]
