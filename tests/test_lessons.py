"""The lessons run, show what they say, and tell right answers from wrong ones.

Most tests share one run of a lesson's cells, in this process. Only the last few start a kernel.
"""

import ast
import builtins
import os
import re
import shutil
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

import geoevent_nb as ge
from geoevent_nb import cli
from tests.browser import CHROMIUM, chromium, command, jupyter_lab, served
from tests.config.administrator import assert_all_rebuilt, noting_services
from tests.lesson_answers import ANSWERS
from tests.lesson_edits import blind_edits, differs_somewhere

FOLDER = Path(__file__).parents[1] / "notebooks"
INDEX, *LESSONS = sorted(FOLDER.glob("*.ipynb"))
NUMBERS = range(1, len(LESSONS) + 1)


def marks(number):
    return [pytest.mark.slow, *[pytest.mark.first_steps] * (number == 1)]


every_lesson = pytest.mark.parametrize(
    "lesson", [pytest.param(n, marks=marks(n)) for n in NUMBERS], indirect=True
)


def sources(path, kind):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


def tagged(path, tag):
    (cell,) = (
        cell for cell in nbformat.read(path, as_version=4).cells if tag in cell.metadata.get("tags", ())
    )
    return cell.source


def run_and_show(cell, names):
    """Run a cell, and draw its last value as a notebook would. IPython's own formatter hides errors."""
    tree = ast.parse(cell)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(tree, "<cell>", "exec"), names)
    value = eval(ast.unparse(last), names)
    for method in ("_repr_mimebundle_", "_repr_html_", "__repr__"):
        if hasattr(value, method):
            return getattr(value, method)()


class Lesson:
    """A notebook after Run All, in a module that stands for the kernel's."""

    def __init__(self, path, folder):
        self.path, self.folder, self.names = path, folder, {}
        shutil.copytree(FOLDER / "samples", folder / "samples")
        with noting_services() as self.played:
            self.names = self.run(*sources(path, "code"))

    def __getitem__(self, name):
        return self.names[name]

    def run(self, *cells):
        """The names after some more cells. The lesson's own stay as they were."""
        main = ModuleType("__main__")  # A service's repr looks there for the names of its data.
        vars(main).update(self.names)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "__main__", main)
            patch.setattr(sys, "path", [str(FOLDER), *sys.path])
            patch.chdir(self.folder)
            for cell in cells:
                run_and_show(cell, vars(main))
        return vars(main)

    def verdict(self, answer):
        return self.run(answer, tagged(self.path, "check"))["verdict"]


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    return cache(lambda number: Lesson(LESSONS[number - 1], tmp_path_factory.mktemp("lesson")))


@pytest.fixture
def lesson(request, lessons):
    return lessons(request.param)


@every_lesson
def test_each_services_sheet_rebuilds_it(lesson, tmp_path):
    assert lesson.played
    assert_all_rebuilt(lesson.played, tmp_path)


# The exercises


@pytest.mark.parametrize(
    ("number", "name"), [pytest.param(n, name, marks=marks(n)) for n in ANSWERS for name in ANSWERS[n]]
)
def test_an_answer_is_told_what_it_did(lessons, number, name):
    lesson, case = lessons(number), ANSWERS[number][name]
    verdict, words = (lesson["verdict"], case) if name == "untouched" else (lesson.verdict(case[0]), case[1])

    said = repr(verdict)
    assert bool(verdict) == (name == "other") == said.startswith("Correct."), said
    assert re.search(words, said, re.DOTALL), said
    assert not re.search(r"\w+Error|\{'\w+':|np\.\w+\(", said)


@every_lesson
def test_one_choice_is_right_and_each_other_shows_where_and_why_it_is_not(lesson):
    exercise = lesson["exercise"]
    verdicts = [exercise.check(label) for label in exercise.choices]
    wrong = [each for each in verdicts if not each]
    assert len(wrong) == len(verdicts) - 1 >= 2 and len(exercise.hints) >= 2
    for verdict in [*wrong, lesson["verdict"]]:
        assert re.search(r"first goes wrong at .*\n(Cause: |Event \d)", repr(verdict)), verdict
    stepper = lesson["verdict"].show(basemap=None)
    assert stepper.position == lesson["verdict"].position + 1
    assert stepper._navigator.track == lesson["verdict"].track is not None


@every_lesson
def test_no_blind_edit_of_a_solution_passes_if_it_differs_on_some_feed(lesson):
    """LESSON_EDITS=60 tries more of them."""
    exercise = lesson["exercise"]
    edits = list(blind_edits(exercise, int(os.environ.get("LESSON_EDITS", "3"))))
    passing = [(words, service) for words, service in edits if exercise.check(service)]
    assert len(passing) < len(edits)
    assert [words for words, service in passing if differs_somewhere(service, exercise)] == []


@pytest.mark.slow
def test_following_the_fix_for_the_throttle_in_front_gives_every_email(lessons):
    lesson = lessons(4)
    fixed = ge.lint(lesson["exit_emails"], lesson["ships"])[0].fixed
    assert len(ge.replay(fixed, lesson["ships"]).output) == 61 and lesson["exercise"].check(fixed)


# The cells and the text


@every_lesson
def test_every_cell_can_be_run_twice_and_writes_nothing_beside_the_lesson(lesson):
    names = lesson.run(*(cell for cell in sources(lesson.path, "code") for _ in range(2)))
    assert names["stepper"].position == lesson["stepper"].position > 0
    assert (names["verdict"].position, names["verdict"].track) == (
        lesson["verdict"].position,
        lesson["verdict"].track,
    )
    assert [path.name for path in lesson.folder.iterdir()] == ["samples"]


@every_lesson
def test_every_name_in_the_text_exists(lesson):
    """Each piece of Python in backticks is a variable, or ours, or an attribute, option or field of one of those."""
    text = re.sub(r"```.*?```", "", "\n".join(sources(lesson.path, "markdown")), flags=re.DOTALL)
    text = "\n".join([text, lesson["exercise"].question, *lesson["exercise"].hints])
    code = "\n".join(sources(lesson.path, "code"))
    ours = [each for name in dir(ge) if callable(each := getattr(ge, name))]
    options = re.findall(r"^\s*([\w, ]+) : ", "\n".join(each.__doc__ or "" for each in ours), re.MULTILINE)
    known = {*re.findall(r"\w+", " ".join([code, *options])), *dir(ge), *dir(builtins), "get"}
    known |= lesson["stepper"]._replay.sides[0].playback.graph.nodes.keys()
    for piece in re.findall(r"`([^`]+)`", text):
        try:
            tree = ast.parse(piece)
        except SyntaxError:
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in lesson.names:
                assert hasattr(lesson[node.value.id], node.attr), piece
            elif isinstance(node, ast.Name | ast.keyword):
                assert getattr(node, "id", None) in known or getattr(node, "arg", None) in known, piece
    assert isinstance(lesson["stepper"], ge.Stepper), "The widget's own advice names it."


def test_the_buttons_and_tabs_that_the_text_names_are_the_steppers():
    text = "\n".join(cell for path in LESSONS for cell in sources(path, "markdown"))
    labels = set(re.findall(r"\*\*([A-Z\u203a][\w ]*)\*\*", text))
    scripts = "".join(file.read_text(encoding="utf-8") for file in Path(ge.__file__).parent.rglob("*.js"))
    assert "Back" in labels
    assert [label for label in labels if not re.search(f'["`]{label}', scripts)] == []


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_no_figure_is_typed_into_the_text(path):
    """A number in the text is a setting, which the code has too. A result comes from a cell."""
    code = "\n".join(sources(path, "code"))
    comments = re.findall(r"  # .*", code)
    text = re.sub(
        r"```.*?```|`.*?`|\]\(.*?\)|^# \d+|[Ll]esson \d+",
        "",
        "\n".join(sources(path, "markdown")),
        flags=re.S,
    )
    number = r"\d+(?:[.,:]\d+)*"
    settings = re.findall(number, ast.unparse(ast.parse(code)))
    assert set(re.findall(number, " ".join([text, *comments]))) <= set(settings)


def test_the_index_lists_every_lesson_by_its_title_and_links_lead_somewhere():
    titles = [(sources(path, "markdown")[0].splitlines()[0][2:], path.name) for path in LESSONS]
    assert re.findall(r"\[(.*?)\]\((.*?)\)", sources(INDEX, "markdown")[0]) == titles
    for path in LESSONS:
        links = re.findall(r"\]\((.*?)\)", "\n".join(sources(path, "markdown")))
        assert INDEX.name in links and all((FOLDER / link).is_file() for link in links)
    for path, following in pairwise(LESSONS):
        assert re.match(rf"Next: \[.*?\]\({following.name}\)", sources(path, "markdown")[-1])


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_solution_is_folded_away_and_a_page_asks_for_no_typing(path):
    cells = {tag: cell for cell in nbformat.read(path, 4).cells for tag in cell.metadata.get("tags", ())}
    assert cells["question"].metadata.jupyter.source_hidden
    assert all("notebook-only" in cells[tag].metadata.tags for tag in ("exercise", "check"))


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_is_committed_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


# Each lesson shows what its text says


def explained(lesson):
    stepper = lesson["stepper"]
    runs = stepper.run.values() if isinstance(stepper.run, dict) else [stepper.run]
    return [run.explain(stepper.position - 1) for run in runs]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "words"),
    [
        (1, "county is null: this node has not seen"),
        (2, "fence is null: .* so it did not enter any"),
        (3, "entered is 'Hippo,Campus'"),
        (4, "Throttle: dropped"),
        (5, "no GPS record with key T1"),
        (6, "FieldEnricher: .*miss"),
        (8, "track 7.*Sent 1"),
        (9, "no geometry"),
        (10, "Write the message: message is null"),
        (11, "so it left"),
        (12, "track 367341190.*so it entered Richmond"),
        (13, "so it entered Place 8"),
    ],
)
def test_the_stepper_opens_on_the_fault(lessons, number, words):
    assert re.search(words, explained(lessons(number))[0], re.DOTALL)


@pytest.mark.slow
def test_real_ships_lose_names_when_they_come_back(lessons):
    returns = lessons(2)["returns"]
    assert len(returns) and returns["a"].isna().all() and set(returns["b"]) == {"Kings"}


@pytest.mark.slow
def test_the_throttle_drops_a_ship_that_is_never_reported(lessons):
    lesson = lessons(4)
    shown = lesson["ships"].iloc[lesson["stepper"].position - 1]
    assert shown["SOG"] > 15 and shown["MMSI"] not in set(lesson["emails"]["Throttle first"]["MMSI"])


@pytest.mark.slow
def test_the_small_cache_loses_every_join_of_the_first_trucks(lessons):
    assert set(lessons(5)["trucks"]) - set(lessons(5)["joins"]["GPS_id"]) == {"T1", "T2"}


@pytest.mark.slow
def test_the_ghost_goes_on_one_side_at_the_poll_that_is_shown(lessons):
    stepper, ghost = lessons(7)["stepper"], lessons(7)["ghost"]

    def has_a_row():
        return [ghost in set(run.cache("UpdateFeature")["MMSI"]) for run in stepper.run.values()]

    stepper.step(-1, by="poll")
    before = has_a_row()
    stepper.step(by="poll")
    assert (before, has_a_row()) == ([True, True], [True, False])


@pytest.mark.slow
def test_the_fix_that_is_printed_runs_when_pasted(lessons, capsys):
    lesson = lessons(9)
    capsys.readouterr()
    lesson.run(tagged(lesson.path, "paste"))
    pasted = lesson.run(f"pasted = {capsys.readouterr().out}")["pasted"]
    assert ge.compare(pasted, lesson["nulls"].fixed, lesson["patchy"]).empty
    assert not ge.compare(pasted, lesson["broken"], lesson["patchy"]).empty


@pytest.mark.slow
def test_the_live_run_sent_what_its_replay_does(lessons):
    lesson = lessons(11)
    assert lesson["outbox"] == lesson["run"].output["MMSI"].tolist()
    assert lesson["live"].problems["record"].tolist() == ["GPS ANTENNA FAULT"]


@pytest.mark.slow
def test_the_drawn_terminal_gives_one_arrival_where_its_place_gave_several(lessons):
    runs = lessons(13)["run"], lessons(13)["final"]
    assert [(run.output["VesselName"] == "ANDREW J BARBERI").sum() for run in runs] == [4, 1]


# Copied out, and in a kernel


@pytest.mark.parametrize("checks", [{}, {"lesson_checks.py": "EDITION = 2\n"}], ids=["first", "second"])
def test_lessons_of_an_earlier_edition_are_kept_and_the_new_ones_open(tmp_path, monkeypatch, checks):
    """Those editions had the same names. The second had its checks in a file beside them."""
    old = {tmp_path / path.name: f"my work on {path.stem}" for path in LESSONS[:11]}
    old |= {tmp_path / name: code for name, code in checks.items()}
    for path, work in old.items():
        path.write_text(work)
    opened = []
    monkeypatch.setattr(
        "jupyterlab.labapp.main", lambda arguments: opened.append(Path(arguments[0]).resolve())
    )

    cli.main(["lab", str(tmp_path)])
    [first] = opened
    for path in [INDEX, *LESSONS, FOLDER / "lesson_feeds.py"]:
        assert (first.parent / path.name).read_bytes() == path.read_bytes()

    first.write_text("my new work")
    cli.main(["lab", str(tmp_path)])
    assert opened == [first, first] and first.read_text() == "my new work"
    assert {path: path.read_text() for path in tmp_path.glob("*.*")} == old


@pytest.mark.slow
@pytest.mark.parametrize("number", [pytest.param(1, marks=pytest.mark.first_steps), 11])
def test_a_copied_lesson_runs_in_a_kernel(number, tmp_path):
    """These lean on the kernel most: for a widget and its still, and for a live run."""
    cli.main(["lessons", str(tmp_path)])
    path = tmp_path / LESSONS[number - 1].name
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("exercise.check(exercise.solution)"))

    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.get("data", {}) for output in outputs]
    verdicts = [data["text/plain"] for data in shown if 'class="ge-verdict' in data.get("text/html", "")]
    assert [verdict.splitlines()[0] for verdict in verdicts] == ["Not yet.", "Correct."]
    kind = "application/vnd.jupyter.widget-view+json"
    widgets = [at for at, data in enumerate(shown) if kind in data and "text/html" not in data]
    assert widgets
    assert all("image/png" in shown[at + 1] for at in widgets), "A saved notebook needs a still picture."


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed.")
def test_a_learner_works_through_the_first_lesson(tmp_path):
    cli.main(["lessons", str(tmp_path)])
    with jupyter_lab(tmp_path) as lab, lab.running(LESSONS[0]) as page:
        page.get_by_role("button", name="Show the fix beside this").click()
        expect(page.locator(".ge-stepper").first).to_contain_text("With the fix", timeout=60_000)

        expect(page.locator(".cm-content", has_text="solution=")).to_be_hidden()
        answer_the_first_exercise(page)

        typed = page.locator(".jp-CodeCell", has_text="exercise.check").locator(".ge-verdict")
        expect(typed).to_contain_text("Not yet.")
        right = 'entries = ge.GeoTagger(counties, "enter", field="county") | ge.Filter("county IS NOT NULL")'
        page.locator(".jp-CodeCell .cm-content", has_text="entries = ").fill(right)
        command(page, "notebook:run-all-below")
        expect(typed).to_contain_text("Correct.", timeout=60_000)


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed.")
def test_under_voila_a_link_leads_to_a_lesson_whose_exercise_can_be_answered(tmp_path):
    cli.main(["lessons", str(tmp_path)])
    with (
        served(tmp_path, ["voila", "--Voila.ip=127.0.0.1"], "/voila/static/none") as address,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(90_000)
        page.goto(f"{address}/voila/render/{INDEX.name}")
        page.get_by_role("link", name="1. A quick tour").click()
        page.locator(".ge-choice").first.wait_for()
        assert not re.search(r"solution=|answer in code|Run All", page.locator("body").inner_text())
        answer_the_first_exercise(page)
        with page.expect_response(f"**/{LESSONS[1].name}*") as following:
            page.get_by_role("link", name="Filter and GeoTagger").click(no_wait_after=True)
        assert following.value.ok


def answer_the_first_exercise(page):
    exercise = page.locator(".ge-exercise")
    for hidden in ("Another hint", "The solution"):
        expect(exercise.get_by_text(hidden)).to_be_hidden()
    exercise.get_by_text("A hint").click()
    expect(exercise.get_by_text("Another hint")).to_be_visible()

    exercise.get_by_role("button", name="Filter, then tag").click()
    expect(exercise.locator(".ge-verdict")).to_contain_text("Not yet.", timeout=60_000)
    expect(page.locator(".ge-stepper").last).to_contain_text(
        "hid this track's 14 earlier events", timeout=60_000
    )
    expect(exercise.get_by_text("The solution")).to_be_visible()
    exercise.get_by_role("button", name="Tag, then filter").click()
    expect(exercise.locator(".ge-verdict")).to_contain_text("Correct.", timeout=60_000)
