"""A notebook, an exercise and the course as pages."""

import base64
import gzip
import re
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

import geoevent_nb as ge
from geoevent_nb import cli
from tests.browser import CHROMIUM, chromium, errors_of

pytestmark = pytest.mark.slow
NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def write(path, *cells):
    kernel = {"name": "the-authors-own", "display_name": "secret-kernel", "language": "python"}
    cells = [new_code_cell(each) if isinstance(each, str) else each for each in cells]
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return str(path)


def all_text(page):
    """With what its steppers hold."""
    html = page.read_text(encoding="utf-8")
    packed = re.findall(r'data-replay="([^"]+)"', html)
    return "\n".join([html, *(gzip.decompress(base64.b64decode(each)).decode() for each in packed)])


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The index, the smallest lesson and a trainer's own notebook, built as the whole course is."""
    source, out = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("course")
    for pattern in ("00_*", "03_*", "*.py"):
        shutil.copy(next(NOTEBOOKS.glob(pattern)), source)
    (source / "dot.png").write_bytes(base64.b64decode(PIXEL))
    write(
        source / "99 own.ipynb",
        new_markdown_cell("# My <class>\n\n![A dot](dot.png) [Back](00_index.ipynb#top)"),
        new_code_cell("password = 'secret-folded'", metadata={"jupyter": {"source_hidden": True}}),
        new_code_cell("print(password)", metadata={"jupyter": {"outputs_hidden": True}}),
        new_code_cell("print('secret-typed')", metadata={"tags": ["notebook-only"]}),
        "import geoevent_nb as ge, ipywidgets\nlap = ge.datasets.campus().assign(phone='secret-' + 'phone')",
        "ge.Stepper(ge.EveryNth(2), lap)",
        "task = ge.Exercise('Half?', lap, solution=ge.EveryNth(2), choices={'A': ge.EveryNth(3)})  # secret-code",
        "task",
        "ipywidgets.Text('secret-' + 'widget')",
        "live = ge.Live(ge.NoOperation(), [{'id': 'a', 'lon': 1, 'lat': 2}])\ndisplay(live)\nlive.start().stop()",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("geoevent_nb.cli.course.bundled", lambda name: source)
        assert cli.main(["lessons", str(out), "--html"]) == 0
    return out


def test_a_page_holds_no_more_than_its_cells_show(course):
    page = all_text(course / "99 own.html")
    assert re.findall(r"secret-\w+", page) == []
    assert page.count("data-replay=") == 2 and f"data:image/png;base64,{PIXEL}" in page
    assert 'href="index.html#top"' in page and "<title>My" in page
    assert page.count("a picture of a saved run") == page.count("This output needs Python") == 1


@pytest.mark.browser
@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed.")
def test_a_learner_does_a_lesson_with_no_kernel(course):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
        errors = errors_of(page)
        page.goto((course / "index.html").as_uri())
        page.get_by_role("link", name="Null geometries").click()
        expect(page.locator(".ge-status")).to_contain_text("event 3")
        page.get_by_role("button", name="Back").click()
        expect(page.locator(".ge-status")).to_contain_text("event 2")

        exercise = page.locator(".ge-exercise")
        for hidden in ("The solution", "Another hint", "Drop null geometries before", "answer in code"):
            expect(page.get_by_text(hidden)).to_be_hidden()
        exercise.get_by_role("button", name="Drop the nulls last").click()
        expect(exercise.locator(".ge-verdict")).to_contain_text("Not yet.")
        expect(exercise.locator(".ge-panel").first).to_contain_text("erased its last location")
        exercise.get_by_role("button", name="Drop the nulls first").click()
        expect(exercise.locator(".ge-verdict")).to_contain_text("Correct.")
        expect(page.get_by_text("The solution")).to_be_visible()

        page.get_by_role("link", name="All the lessons").click()
        expect(page.locator("h1")).to_contain_text("Which lesson")
        assert errors == []


@pytest.mark.parametrize(
    "failing", ["1 / 0", "class Odd:\n    def _repr_html_(self): 1 / 0\nOdd()"], ids=["running", "drawing"]
)
def test_a_cell_that_fails_is_named_and_the_earlier_page_stays(tmp_path, capsys, failing):
    notebook, page = write(tmp_path / "class.ipynb", "print('fine')", failing), tmp_path / "out.html"
    page.write_text("earlier", encoding="utf-8")
    assert cli.main(["page", notebook, "--out", str(page)]) == 2
    assert re.search(r"Cell 2 of class.ipynb failed.*ZeroDivisionError", capsys.readouterr().err, re.DOTALL)
    assert page.read_text(encoding="utf-8") == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_what_is_no_notebook_or_no_page_of_ours_is_refused(tmp_path, capsys):
    (tmp_path / "class.html").write_text("mine", encoding="utf-8")
    for name, words in [
        (write(tmp_path / "class.ipynb", "1"), "is not a page of ours"),
        (tmp_path / "class.html", "is not a notebook"),
        (tmp_path / "other.ipynb", "There is no notebook"),
    ]:
        assert cli.main(["page", str(name)]) == 2 and words in capsys.readouterr().err
    assert (tmp_path / "class.html").read_text(encoding="utf-8") == "mine"


def test_a_saved_exercise_quotes_no_field_or_setting_that_a_page_withholds(tmp_path):
    feed = ge.as_feed(pd.DataFrame({"id": "a", "speed": [40, 60], "phone": "secret-phone"}), every="1s")
    right = ge.Filter("speed > 50") | ge.MessageFormatter("Call ${id}", to="secret-desk@example.com")
    choices = {
        "Right": right,
        "To <b>another</b>": ge.Filter("speed > 50")
        | ge.MessageFormatter("Ring ${id}", to="secret-b@example.com"),
        "Broken": ge.Filter("sped > 50"),
    }
    exercise = ge.Exercise("Who is told?", feed, solution=right, choices=choices)
    assert "secret-desk" in repr(exercise.check("To <b>another</b>"))
    exercise.save(tmp_path / "page.html")
    page = all_text(tmp_path / "page.html")
    assert re.findall(r"secret-\w+", page) == [] and "<b>another" not in page
    assert page.count("data-replay=") == 2 and "It cannot run" in page
