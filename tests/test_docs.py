"""The examples in the manual run as printed. A block fenced as `py` needs the reader's own files or servers.

A `text` block straight after an example is its output, and each number in a comment is checked against the
statement that the comment is on. `tests/examples.py` has the rules.
"""

import json
import re
from pathlib import Path

import pytest

import geoevent_nb as ge
from tests.config.administrator import assert_all_rebuilt, noting_services
from tests.examples import check, examples, overwritten
from tests.pitfalls import PITFALLS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def text(path):
    return path.read_text(encoding="utf-8")


def name(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=name(page), marks=[pytest.mark.first_steps] if page == README else [])
        for page in PAGES
        if examples(text(page))
    ],
)
def test_a_pages_examples_give_what_it_says_and_their_sheets_rebuild_them(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with noting_services() as played:
        check(text(page), name(page))
    assert_all_rebuilt(played, tmp_path / "sheets")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("pitfall", PITFALLS)
def test_a_pitfalls_picture_is_of_its_pages_stepper(pitfall, monkeypatch):
    pictured, made, make = PITFALLS[pitfall](ships=False), [], ge.Stepper
    monkeypatch.setattr(
        ge, "Stepper", lambda *given, **options: made.append(make(*given, **options)) or made[0]
    )
    check(text(ROOT / "docs" / "pitfalls" / f"{pitfall.replace('_', '-')}.md"), pitfall)
    [shown] = made
    assert repr(shown) == repr(pictured)
    assert shown.run.summary().equals(pictured.run.summary())


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r"\S+\.md$", text(ROOT / "mkdocs.yml"), re.MULTILINE)
    assert sorted(f"docs/{page}" for page in listed) == sorted(name(page) for page in PAGES[1:])


@pytest.mark.parametrize("section", ["guides", "pitfalls", "reference"])
def test_a_sections_index_lists_its_pages(section):
    folder = ROOT / "docs" / section
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", text(folder / "index.md")))
    assert listed == {page.name for page in folder.glob("*.md")} - {"index.md"}


def test_the_pages_that_the_code_cites_exist():
    files = [ROOT / "CONTRIBUTING.md", *LESSONS, *(ROOT / "geoevent_nb").rglob("*.py")]
    cited = {path for file in files for path in re.findall(r"\bdocs/[\w/-]+\.md", text(file))}
    assert cited and [path for path in cited if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("path", [*PAGES, *LESSONS], ids=name)
def test_no_example_writes_where_a_reader_would_put_their_own_file(path):
    """Write a sample to `sample`, and read from a separate `path = sample`, which the reader can change."""
    if path.suffix == ".md":
        blocks = re.findall(r"^```py(?:thon)?\n(.*?)^```", text(path), re.DOTALL | re.MULTILINE)
    else:
        blocks = [
            "".join(cell["source"]) for cell in json.loads(text(path))["cells"] if cell["cell_type"] == "code"
        ]
    assert overwritten("\n".join(blocks)) == set()


@pytest.mark.parametrize(
    "code",
    [
        "path.write_text('id')\nge.read_feed(path)",
        "Path('a.csv').write_text('id')\nge.read_feed('a.csv')",
        "ships.to_csv(path)\nconfig.read_feed(path)",
        "ships = ge.read_feed(path)\nge.write_feed(ships, path)",
    ],
)
def test_an_example_that_overwrites_its_input_is_found(code):
    assert overwritten(code)


def page(code, output=None):
    return f"```python\n{code}\n```\n" + ("" if output is None else f"\n```text\n{output}\n```\n")


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        (page("list(range(7715))  # FIGURE events"), "7,715", "7,716"),
        (page("rate = 2 / 3  # FIGURE"), "0.67", "0.66"),
        (page("# FIGURE of them\n'%d of 99' % (3 * 13)"), "39", "3.9"),
        (page("import pandas as pd\npd.DataFrame({'n': range(2 * 5)})  # FIGURE rows"), "10", "9"),
        (page("import datetime as dt\ndt.time(8, 5)  # at FIGURE"), "08:05", "08:10"),
        (page("print('rows')\n1 + 1", "rows\nFIGURE"), "2", "3"),
        (page("list(range(100))", "[0, 1, ..., FIGURE]"), "99", "100"),
    ],
)
def test_a_wrong_figure_is_found(template, right, wrong):
    check(template.replace("FIGURE", right), "page")
    with pytest.raises(AssertionError, match=wrong):
        check(template.replace("FIGURE", wrong), "page")
