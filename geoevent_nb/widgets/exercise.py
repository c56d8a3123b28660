"""Exercise: a question that a learner answers with a service, and the verdict on an answer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..analysis.bookmark import Bookmark, Bookmarked
from ..analysis.marking import Marker, Marking, Requirement, Spot
from ..io.recording import Recording
from ..model.errors import InputError, did_you_mean, listed
from ..model.options import text
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..views import assets
from ..views.exercise import (
    code_of,
    exercise_section,
    page_disclosure,
    question_html,
    solution_html,
    verdict_words,
)
from ..views.markup import Markup, joined, tag
from ..views.page import checked_path, write_page
from ..views.privacy import Disclosure
from .page_output import is_for_a_page, show_in_page

if TYPE_CHECKING:
    from .exercise_view import ExerciseView
    from .stepper import Stepper

_WHOLE_IN_A_PAGE = 1000  # Events. Of a longer feed, a choice's stepper holds the one track that it is about.


class Verdict(Bookmarked):
    """What `Exercise.check` gives. It is true if the answer is right, and otherwise says where it first goes wrong.

    Attributes
    ----------
    position : int or None
        The input event at which it does, counted from 0. None if it is right, or if no event shows the fault.
    track : str or None
        The id of the track that it goes wrong for.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> exercise = ge.Exercise("Keep every other report.", ge.datasets.campus(), solution=ge.EveryNth(2))
    >>> verdict = exercise.check(ge.EveryNth(3))
    >>> bool(verdict), verdict.position
    (False, 2)
    """

    def __init__(self, mark: Marking, feeds: int) -> None:
        self.mark, self._feeds = mark, feeds
        spot = None if mark.mistake is None else mark.mistake.spot
        self.position: int | None = None if spot is None else spot.position
        self.track: str | None = None if spot is None else spot.track
        self._words = verdict_words(mark, feeds)

    def __bool__(self) -> bool:
        return self.mark.mistake is None

    def show(self, *, basemap: Any = "default") -> Stepper:
        """Step through the answer, from where it first goes wrong, or else from its first output.

        Parameters
        ----------
        basemap : optional
            As for `Stepper`.

        Returns
        -------
        Stepper
            On the feed that the verdict is about, following that track.
        """
        from .stepper import Stepper  # Marking needs no widget library.

        return Stepper(self, basemap=basemap)

    def bookmark(self) -> Bookmark:
        attempt = self.mark.attempt
        if attempt is None:
            raise InputError(f"There is nothing to step through. {self._words.paragraphs[0]}")
        return Bookmark(attempt.service, attempt.timeline, [], None, self._opening(), attempt.findings)

    def in_page(self, disclosure: Disclosure) -> list[Markup | None]:
        """The verdict and its stepper, for a saved page."""
        words = verdict_words(self.mark, self._feeds, disclosure).html()
        if self.mark.attempt is None:
            return [words]
        stepper = self.show(basemap=None)
        try:
            return [words, stepper.section_within(_WHOLE_IN_A_PAGE)]
        finally:
            stepper.close()

    def _opening(self) -> Spot | None:
        attempt, mistake = self.mark.attempt, self.mark.mistake
        if mistake is not None and mistake.spot is not None:
            return mistake.spot
        return None if attempt is None else attempt.first_output()

    def __repr__(self) -> str:
        return self._words.text()

    def _repr_html_(self) -> str:
        return self._words.html()


class Exercise:
    """A question that is answered with a service, in code or by picking a choice.

    An answer is right if it sends what the solution does on every feed, and has no fault that the solution lacks, even
    one that these feeds are lucky with. Where the solution ends in an `UpdateFeature`, the rows must agree too, and on
    polls only they count. A notebook shows the question, its choices and its hints.

    Parameters
    ----------
    question : str
        What the service should do. What stands between backticks is shown as code, in hints too.
    *feeds : DataFrame, Polls, dict of them, or Recording
        What `replay` takes.
    solution : processor, chain or Service
        A right answer. It is shown only once the learner has picked a choice or, with no choices, checked an answer.
    choices : dict, optional
        A service for each label, offered in this order. Each is shown with its code, and is marked like any answer.
    fields : list of str, optional
        The fields that must agree. By default all must, but for those made from the clock or from a node's settings.
    also_on : list, optional
        More feeds to be right on, which a lucky answer fails. Each is a feed, or a dict or tuple of them.
    require : callable, optional
        For a goal such as a short backlog. `require(run)` gets the answer's `Run` on each feed, and gives None or what
        is wrong. It may give `(what, position)`, to say which event to look at.
    hints : list of str, optional
        They open one at a time.

    Attributes
    ----------
    solution : processor, chain or Service
        As given.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> fences = ge.datasets.campus_fences()
    >>> tagger = ge.GeoTagger(fences, "exit", field="left")
    >>> exercise = ge.Exercise(
    ...     "Send each exit, with the name of its fence.",
    ...     ge.datasets.campus(),
    ...     solution=tagger | ge.Filter("left IS NOT NULL"),
    ... )
    >>> exercise.check(ge.Filter(ge.spatial("exit", fences)) | tagger)
    Not yet.
    1 event has no 'left'.
    It first goes wrong at event 5, for track T1. Its left is null, and should be Hippo.
    Cause: 'Filter' hid this track's 5 earlier events from 'GeoTagger'.
    """

    def __init__(
        self,
        question: str,
        *feeds: Any,
        solution: Any,
        choices: Mapping[str, Any] | None = None,
        fields: Sequence[str] | str | None = None,
        also_on: Any = (),
        require: Requirement | None = None,
        hints: Sequence[str] | str = (),
    ) -> None:
        self.question, self.solution = text(question, "question"), solution
        self.choices = _checked_choices(choices)
        self.hints = _texts(hints, "hints")
        if not feeds:
            raise InputError(
                "Give a feed after the question, as in Exercise(question, feed, solution=service)."
            )
        if require is not None and not callable(require):
            raise InputError(f"require is a function of the answer's Run, not {require!r}.")
        is_one = isinstance(also_on, pd.DataFrame | Mapping | Recording) or not isinstance(also_on, Iterable)
        others = [each if isinstance(each, tuple) else (each,) for each in ([also_on] if is_one else also_on)]
        timelines = [Timeline(each) for each in (feeds, *others)]
        self._marker = Marker(
            solution, timelines, None if fields is None else _texts(fields, "fields"), require
        )
        self._verdicts: dict[str, Verdict] = {}
        self._view: ExerciseView | None = None
        if is_for_a_page():
            show_in_page(Markup(), hides_code=True)

    def check(self, answer: Any) -> Verdict:
        """Replay an answer on every feed, and say whether it is right.

        Parameters
        ----------
        answer : processor, chain, Service or str
            A service, which is not changed, or the label of a choice.

        Returns
        -------
        Verdict
            An answer that cannot run gets one too, which says why.
        """
        if isinstance(answer, str):
            if answer not in self.choices:
                raise InputError(
                    f"There is no choice {answer!r}.{did_you_mean(answer, self.choices)} "
                    f"The choices are {listed(self.choices)}."
                )
            if answer not in self._verdicts:
                self._verdicts[answer] = self.check(self.choices[answer])
            return self._verdicts[answer]
        verdict = Verdict(self._marker.mark(answer), len(self._marker.solutions))
        if self._view is not None and not self.choices:
            self._view.show(solution_html(code_of(self.solution)))
        return verdict

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file in which every choice can be tried and stepped, with no Python and no network.

        It holds the choices' code, and only those fields and settings that `Stepper.save` does. Of a feed of over
        1,000 events, a choice's stepper holds the track that its verdict is about.

        Parameters
        ----------
        path : str or path
            The file, whose name ends in ``.html``. One that exists is replaced.
        """
        checked_path(path)
        if not self.choices:
            raise InputError("A page cannot run a learner's code, so give the exercise choices to pick from.")
        write_page(path, Path(path).stem, [self._section()])

    def __repr__(self) -> str:
        return "\n".join([self.question, *(f"- {label}" for label in self.choices)])

    def _ipython_display_(self) -> None:
        if is_for_a_page():
            return show_in_page(self._section())
        from IPython.display import display

        from .exercise_view import ExerciseView

        question = self._question()
        self._view = ExerciseView(question, self._answer)
        # A viewer with no widgets, such as a repository's, shows the HTML.
        still = tag(
            "div", tag("style", Markup(assets.styles("exercise.css"))), question, class_="ge-exercise"
        )
        display({**self._view._repr_mimebundle_(), "text/html": still, "text/plain": repr(self)}, raw=True)

    def _question(self, disclosure: Disclosure | None = None) -> Markup:
        codes = {label: code_of(service, disclosure) for label, service in self.choices.items()}
        return question_html(self.question, codes, self.hints)

    def _answer(self, number: int) -> tuple[Markup, Stepper | None]:
        verdict = self.check(list(self.choices)[number])
        words = joined(
            [
                verdict_words(verdict.mark, len(self._marker.solutions)).html(),
                solution_html(code_of(self.solution)),
            ]
        )
        return words, None if verdict.mark.attempt is None else verdict.show()

    def _section(self) -> Markup:
        verdicts = [self.check(label) for label in self.choices]
        attempts = [*self._marker.solutions, *filter(None, (each.mark.attempt for each in verdicts))]
        disclosure = page_disclosure([self.solution, *self.choices.values()], attempts)
        results = [each.in_page(disclosure) for each in verdicts]
        return exercise_section(self._question(disclosure), results, code_of(self.solution, disclosure))


def _checked_choices(choices: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(choices, Mapping | None):
        raise InputError('choices is a dict from a label to a service, such as {"Tag first": tagger | keep}.')
    for label, service in (choices or {}).items():
        try:
            graph_of(service)
        except InputError as error:
            raise InputError(f"The choice {label!r} is no service. {error}") from None
    return {text(label, "A choice's label"): service for label, service in (choices or {}).items()}


def _texts(given: Sequence[str] | str, option: str) -> list[str]:
    each_one = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [text(each, f"Each of {option}") for each in each_one]
