"""An exercise and its verdicts, in words and in HTML. The widget and the saved page share both."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..analysis.marking import Attempt, Marking, Spot
from ..model.clock import show_moment
from ..model.errors import counted
from ..runners.run import Run
from ..service.chain import graph_of
from .map.locations import TrackLocations
from .markup import Markup, tag
from .privacy import Disclosure, PageDisclosure, hidden_fields, needed_fields

_LINE = 100  # A longer chain is written a node to a line.


class VerdictWords(NamedTuple):
    is_right: bool
    paragraphs: list[str]
    steps: str = ""  # What each node did with the event, where the judge knows no cause.

    @property
    def title(self) -> str:
        return "Correct." if self.is_right else "Not yet."

    def text(self) -> str:
        return "\n".join(filter(None, [self.title, *self.paragraphs, self.steps]))

    def html(self) -> Markup:
        """It is styled in line, since a cell's output has no style sheet."""
        return tag(
            "div",
            [tag("p", each, style="margin: 0.3em 0") for each in (tag("b", self.title), *self.paragraphs)],
            self.steps and tag("pre", self.steps, style="white-space: pre-wrap; word-break: normal"),
            class_="ge-verdict tex2jax_ignore",
            role="status",
            style=f"border-left: 4px solid {'#009e73' if self.is_right else '#d55e00'}; padding: 2px 12px",
        )


def verdict_words(mark: Marking, feeds: int, disclosure: Disclosure | None = None) -> VerdictWords:
    """`feeds` is how many the exercise has. With a page's `disclosure`, no value is quoted that it leaves out."""
    attempt, mistake = mark.attempt, mark.mistake
    if mistake is None:
        assert attempt is not None
        others = {1: "", 2: ", and is right on a second feed too"}.get(
            feeds, ", and is right on the other feeds too"
        )
        return VerdictWords(True, [f"It sends the {counted(attempt.sent, 'event')} that it should{others}."])
    allowed, spot = disclosure or Disclosure(), mistake.spot
    which = "a second feed" if feeds == 2 else "another feed"
    paragraphs = [f"It is right on this feed, but not on {which}. " * (mark.feed > 0) + mistake.summary]
    steps = ""
    if attempt is not None and spot is not None:
        is_quotable = all(map(allowed.holds, mistake.fields))
        what = mistake.what if is_quotable else f"It has the wrong {', '.join(mistake.fields)}."
        paragraphs.append(f"It first goes wrong at {_place(attempt, spot)}. {what}".strip())
        if (
            not mistake.cause and disclosure is None
        ):  # A page's stepper says the same, and quotes only what it may.
            steps = _steps(attempt, spot)
    paragraphs += [f"Cause: {mistake.cause}"] * bool(mistake.cause)
    return VerdictWords(False, list(map(allowed.text, paragraphs)), steps)


def _place(attempt: Attempt, spot: Spot) -> str:
    timeline = attempt.timeline
    when = f"{show_moment(spot.clock)} UTC"
    if attempt.spot(spot.position) == spot:
        when = f"event {spot.position:,}"
    elif any(end.at == spot.clock for end in timeline.poll_ends):
        when = f"the end of the poll of {when}"
    if spot.track is None:
        return when
    label = TrackLocations(timeline.feeds).label(spot.track)
    return f"{when}, for {'track ' * (label == spot.track)}{label}"


def _steps(attempt: Attempt, spot: Spot) -> str:
    """What each node did with the track's event there or, at a timer or a poll's end, with its latest."""
    tracks = attempt.feed.track_ids(np.arange(spot.position + 1))
    own = np.flatnonzero(tracks == spot.track)
    return str(Run(attempt.playback).explain(int(own[-1]) if len(own) else spot.position))


def page_disclosure(services: Sequence[Any], attempts: Sequence[Attempt]) -> Disclosure:
    """What a page may say of these services. `attempts` are those of them that could be played."""
    playbacks = [each.playback for each in attempts]
    definitions = [each for attempt in attempts for each in attempt.timeline.definitions]
    every = {field for each in definitions for field in each.fields}
    needed = {field for each in playbacks for field in needed_fields([each], ())}
    return PageDisclosure(
        list(map(graph_of, services)),
        hidden_fields=hidden_fields(playbacks, every - needed, ()),
        plain_words={*every, *(each.name for each in definitions)},
    )


def code_of(service: Any, disclosure: Disclosure | None = None) -> str:
    """A service as Python, after the classes of the user's own processors in it."""
    allowed = disclosure or Disclosure()
    written = allowed.python(service)
    if len(written) > _LINE and "\n" not in written:
        written = "\n| ".join(_links(written))
    own = {
        type(node.processor): None for node in graph_of(service).nodes.values() if node.processor is not node
    }
    return "\n\n".join([*filter(None, (allowed.text(_class_source(each)) for each in own)), written])


def _links(chain: str) -> list[str]:
    """The parts that `|` joins, outside any brackets."""
    try:
        rest = ast.parse(chain, mode="eval").body
    except SyntaxError:
        return [chain]
    parts: list[ast.expr] = []
    while isinstance(rest, ast.BinOp) and not isinstance(rest.right, ast.BinOp):
        parts.insert(0, rest.right)
        rest = rest.left
    return [str(ast.get_source_segment(chain, each)) for each in (rest, *parts)]


def _class_source(kind: type) -> str:
    """Python keeps the source of a notebook's functions, and not that of its classes."""
    methods = []
    for member in vars(kind).values():
        with suppress(OSError, TypeError):
            function = inspect.unwrap(member)
            if inspect.isfunction(function) and function.__module__ == kind.__module__:
                methods.append(textwrap.indent(textwrap.dedent(inspect.getsource(function)), "    "))
    base = kind.__bases__[0]
    parent = f"ge.{base.__name__}" if base.__module__.startswith("geoevent_nb.") else base.__name__
    return f"class {kind.__name__}({parent}):\n" + "\n".join(methods).rstrip() if methods else ""


def question_html(question: str, codes: Mapping[str, str], hints: Sequence[str]) -> Markup:
    """The question, its choices as buttons that are numbered in `data-choice`, and hints that open in turn."""
    choices = [
        tag(
            "button",
            tag("b", label),
            tag("code", code),
            type="button",
            class_="ge-choice",
            data_choice=number,
            aria_pressed="false",
        )
        for number, (label, code) in enumerate(codes.items())
    ]
    opened: Markup | None = None
    for number, hint in reversed(list(enumerate(hints))):
        summary = tag("summary", "Another hint" if number else "A hint")
        opened = tag("details", summary, tag("p", _with_code(hint)), opened)
    return tag(
        "div",
        [tag("p", _with_code(each), class_="ge-question") for each in question.split("\n\n")],
        tag("div", choices, class_="ge-choices"),
        opened,
        class_="ge-asked tex2jax_ignore",
    )


def solution_html(code: str) -> Markup:
    return tag("details", tag("summary", "The solution"), tag("pre", code), class_="ge-solution")


def exercise_section(question: Markup, results: Sequence[Sequence[Markup | None]], solution: str) -> Markup:
    """For a saved page. Each choice's verdict and stepper wait in a template, until page.js is asked for them."""
    waiting = [tag("template", each, data_result=number) for number, each in enumerate(results)]
    if not results:
        return tag("section", question, tag("p", "To answer, open the notebook."), class_="ge-exercise")
    return tag(
        "section",
        question,
        tag("div", class_="ge-result"),
        waiting,
        tag("div", solution_html(solution), class_="ge-once-answered", hidden=""),
        class_="ge-exercise",
    )


def _with_code(text: str) -> list[object]:
    """What stands between backticks is code."""
    return [tag("code", part) if at % 2 else part for at, part in enumerate(text.split("`"))]
