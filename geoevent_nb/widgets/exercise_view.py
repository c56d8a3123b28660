"""ExerciseView: an exercise's question and choices in a notebook, with the chosen one's verdict and Stepper."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import anywidget
import ipywidgets
import traitlets

from ..views import assets
from ..views.markup import Markup, tag
from .frame import problem_in_words


class ExerciseRenderer(anywidget.AnyWidget):
    _esm, _css = assets.script("exercise.js"), assets.styles("exercise.css")
    question = traitlets.Unicode().tag(sync=True)
    result = traitlets.Unicode().tag(sync=True)
    answers = traitlets.Int().tag(sync=True)  # It counts them, since the same choice may be made twice.


class ExerciseView(ipywidgets.VBox):
    def __init__(
        self, question: Markup, answer: Callable[[int], tuple[Markup, ipywidgets.Widget | None]]
    ) -> None:
        """`answer` gives the verdict on a choice, and a widget to step through it.

        Each is kept: Leaflet fails on a map that is closed while it is still being laid out.
        """
        self._renderer, self._answer = ExerciseRenderer(question=question), cache(answer)
        super().__init__([self._renderer])
        self._renderer.add_class("ge-exercise")
        self._renderer.on_msg(lambda _, content, __: self.choose(content["choice"]))

    def choose(self, number: int) -> None:
        try:
            verdict, stepper = self._answer(number)
        except Exception as error:
            self.children = [self._renderer]
            return self.show(tag("p", problem_in_words(error)))
        self.children = [self._renderer] if stepper is None else [self._renderer, stepper]
        self.show(verdict)

    def show(self, result: Markup) -> None:
        with self._renderer.hold_sync():
            self._renderer.result = result
            self._renderer.answers += 1
