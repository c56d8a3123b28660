"""The sound services of the lessons and the guides, each with its feeds."""

import contextlib
import io
import tempfile
from pathlib import Path
from unittest import mock

import geoevent_nb as ge
from tests.examples import examples
from tests.test_lessons import LESSONS, Lesson

GUIDES = sorted((Path(__file__).parents[3] / "docs" / "guides").glob("*.md"))
# A guide's replays that are there to show a fault, by their turn on its page.
SHOWS_A_FAULT = {"exits": {0}, "exports": {2}, "geofences": {1}}


def lessons():
    """Each exercise's solution."""
    for path in LESSONS:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.redirect_stdout(io.StringIO()),
            mock.patch.object(
                ge.Exercise, "__init__", autospec=True, side_effect=ge.Exercise.__init__
            ) as exercise,
        ):
            Lesson(path, Path(folder))
        for call in exercise.call_args_list:
            yield path.stem, call.kwargs["solution"], call.args[2:]


def guides():
    """Each service that a guide replays."""
    for page in GUIDES:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            mock.patch.object(ge, "replay", wraps=ge.replay) as replay,
        ):
            names, blocks = (
                {"__name__": "manual"},
                [code for code, _ in examples(page.read_text(encoding="utf-8"))],
            )
            while blocks and any("ge.replay(" in code for code in blocks):
                exec(blocks.pop(0), names)
        for turn, call in enumerate(replay.call_args_list):
            if turn not in SHOWS_A_FAULT.get(page.stem, ()):
                yield f"{page.stem} {turn}", call.args[0], call.args[1:]
