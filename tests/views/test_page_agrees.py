"""A saved page shows what the notebook does. Its own script is run, in Node."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import geoevent_nb as ge
from geoevent_nb.views.assets import STATIC
from tests.analysis.samples import track
from tests.views.bad_days import BAD_DAYS
from tests.views.families import FAMILIES, random_feeds
from tests.views.pages import unpacked
from tests.widgets.screens import act, faults, linted, moment, setup

pytestmark = pytest.mark.slow


def random_actions(stepper, count):
    """Each with the node to look at afterwards."""
    pick, fixed = random.Random(0).choice, setup(stepper)
    targets = [each["id"] for own in (fixed, *fixed["sides"]) for each in own["targets"]]
    choices = [
        *[lambda: ("step", {"n": pick([1, 1, -1]), "by": ""})] * 4,
        lambda: ("step", {"n": pick([1, -1]), "by": pick(fixed["strides"])["value"]}),
        *[lambda: ("jump", {"target": pick(targets), "back": pick([False, False, True])})] * 2,
        lambda: ("seek", {"event": pick(range(len(stepper)))}),
        lambda: pick(
            [("follow", pick(fixed["tracks"])[0]), ("follow", None), ("go", pick(["start", "end"]))]
        ),
    ]
    return [(*pick(choices)(), pick(list(fixed["sides"][0]["settings"]))) for _ in range(count)]


def in_the_notebook(stepper, action, value, node):
    act(stepper, action, value)
    assert (moment(stepper)["problem"] or "There is no").startswith("There is no")
    replay, now = stepper._replay, stepper._navigator.moment
    marks = [
        [
            {"symbol": symbol, "place": place, "event": event}
            for event, (symbol, place) in side.track_marks(now.occasion)[0].items()
        ]
        for side in replay.sides
    ]
    return json.loads(json.dumps(replay.at(now, node, "cache") | {"marks": marks}))


def comparable(shown):
    """A page numbers its occasions in its own way."""
    for each in (
        shown,
        *(column for side in shown["sides"] if side["strip"] for column in side["strip"]["columns"]),
    ):
        each["id"] = each["position"], each["time"]
    shown["marks"] = [sorted(each, key=lambda mark: mark["event"]) for each in shown["marks"]]
    return shown


def test_any_walk_through_a_page_shows_what_the_notebook_does(tmp_path):
    (scripts := tmp_path / "scripts").mkdir()
    shutil.copytree(STATIC, scripts, dirs_exist_ok=True)
    (scripts / "package.json").write_text('{"type": "module"}', encoding="utf-8")
    steppers = {family: ge.Stepper(make(), random_feeds(family, 3)) for family, make in FAMILIES.items()}
    steppers["over the seam"] = ge.Stepper(ge.NoOperation(), track(178, -178, -90, 0, 90, 170, -170))
    for family, mishaps in zip(("detectors", "enter and exit", "orphans"), BAD_DAYS[::2], strict=True):
        steppers[f"{family}, on a bad day"] = ge.Stepper(
            FAMILIES[family](), random_feeds(family, 3), mishap=mishaps
        )
    steppers["with its fix"] = fixed = ge.Stepper(ge.UpdateFeature(), random_feeds("table", 4))
    assert fixed.jump("fault")
    act(fixed, "fix", faults(fixed)[0]["finding"])
    pages, expected = [], []
    for stepper in steppers.values():
        fields = [name for each in stepper._replay.timeline.definitions for name in each.fields]
        linted(stepper).save(path := tmp_path / "page.html", fields=fields)
        data, actions = unpacked(path.read_text(encoding="utf-8")), random_actions(stepper, 40)
        for ours, theirs in zip(setup(stepper)["sides"], data["setup"]["sides"], strict=False):
            assert [each | {"moments": None} for each in theirs["targets"]] == [
                each | {"moments": None} for each in ours["targets"]
            ]
            assert (theirs["rows"], theirs["findings"].keys()) == (ours["rows"], ours["findings"].keys())
        pages.append({"data": data, "actions": actions})
        expected.append([in_the_notebook(stepper, *each) for each in actions])
    command = [shutil.which("node"), Path(__file__).with_name("play_page.mjs"), scripts]
    done = subprocess.run(
        command, input=json.dumps(pages), capture_output=True, encoding="utf-8", check=False
    )
    assert done.stderr == ""
    for family, page, ours, theirs in zip(steppers, pages, expected, json.loads(done.stdout), strict=True):
        for action, one, other in zip(page["actions"], ours, theirs, strict=True):
            assert comparable(other) == comparable(one), (family, action)
