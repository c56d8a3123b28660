"""On Windows, numpy before 2 makes integers of 32 bits unless it is told otherwise. Three seconds overflow them."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge

PACKAGE = Path(ge.__file__).parent


def is_call_without_dtype(node, name, most_arguments):
    return (
        isinstance(node, ast.Call)
        and ast.unparse(node.func) == name
        and len(node.args) <= most_arguments
        and not any(keyword.arg == "dtype" for keyword in node.keywords)
    )


def is_narrow(node, narrow_names):
    """Whether an expression is surely an array of default integers."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return any(is_narrow(side, narrow_names) for side in (node.left, node.right))
    if isinstance(node, ast.Name):
        return node.id in narrow_names
    return is_call_without_dtype(node, "np.arange", 3) or is_call_without_dtype(node, "np.full", 2)


def is_harmless_factor(node):
    """A mask, a float or a small number."""
    if re.fullmatch(r"~.*|(\w+\.)?(is|has)_\w+", ast.unparse(node)):
        return True
    return isinstance(node, ast.Constant) and (isinstance(node.value, float) or node.value <= 16)


def scales_narrow_integers(node, narrow_names):
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.LShift)):
        return False
    sides = [(node.left, node.right), (node.right, node.left)]
    return any(is_narrow(one, narrow_names) and not is_harmless_factor(other) for one, other in sides)


def takes_int_as_dtype(node):
    if not isinstance(node, ast.Call):
        return False
    name = ast.unparse(node.func)
    given = [keyword.value for keyword in node.keywords if keyword.arg == "dtype"]
    given += node.args if name.startswith("np.") or name.endswith(".astype") else []
    return any(ast.unparse(each) in ("int", "'int'", "np.int_") for each in given)


def risky_lines(source):
    lines = set()
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        narrow = {
            ast.unparse(node.targets[0])
            for node in nodes
            if isinstance(node, ast.Assign) and is_narrow(node.value, ())
        }
        lines |= {
            node.lineno for node in nodes if takes_int_as_dtype(node) or scales_narrow_integers(node, narrow)
        }
    return sorted(lines)


def test_the_package_names_the_width_of_integers_that_it_multiplies():
    """Give the array a dtype, such as np.int64."""
    sources = {path.relative_to(PACKAGE): path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    assert [f"{path}:{line}" for path, source in sources.items() for line in risky_lines(source)] == []


@pytest.mark.parametrize(
    ("code", "is_risky"),
    [
        ("start + step * np.arange(rows)", True),
        ("turns = np.arange(rows) - firsts; turns * every", True),
        ("np.full(rows, code) << 32", True),
        ("gaps.astype(int)", True),
        ("np.zeros(rows, int)", True),
        ("np.arange(rows, dtype=np.int64) * step + np.arange(rows) * 2", False),
    ],
)
def test_what_counts_as_risky(code, is_risky):
    assert bool(risky_lines(f"def work(): {code}")) == is_risky


def seconds(feed):
    return (feed["received_time"] - feed["received_time"].iloc[0]).dt.total_seconds().tolist()


def test_clocks_that_we_make_run_past_three_seconds():
    feed = ge.as_feed(pd.DataFrame({"id": list("abcde")}), every="1s")
    assert (feed["id"].tolist(), seconds(feed)) == (list("abcde"), [0, 1, 2, 3, 4])
    assert seconds(ge.repeat(feed[:2], 4)) == list(range(8))
    assert seconds(ge.repeat(feed[::4], 2)) == [0, 4, 8, 12]
    assert seconds(ge.drive([(1, 1), (1.0005, 1)], speed="10m/s", every="1s")) == list(range(7))


def test_a_backlog_grows_past_three_seconds():
    layer = ge.FeatureTable(pd.DataFrame({"key": ["a"], "driver": ["Ada"]}), latency="2s")
    feed = ge.as_feed(pd.DataFrame({"id": list("abcd")}), every="1s")
    run = ge.replay(ge.FieldEnricher(layer, "key", "id", "driver"), feed)
    assert run.backlog("FieldEnricher")["delay"].tolist() == [2, 3, 4, 5]


def test_a_gap_is_reported_each_second():
    feed = ge.as_feed(pd.DataFrame({"id": list("abbbbbbbb")}), every="1s")
    gaps = ge.replay(ge.TrackGapDetector("1500ms", check_every="1s", mode="continuous"), feed).output
    assert seconds(gaps) == list(range(len(gaps))) and len(gaps) > 4


def test_tracks_times_rows_can_pass_two_billion():
    tracks = np.tile(np.arange(50_000), 2)
    feed = ge.as_feed(pd.DataFrame({"id": tracks}), every="1ms")
    assert len(ge.EventVolumeController("1h").process_batch(feed)) == 50_000
