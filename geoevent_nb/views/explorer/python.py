"""The cell that makes an Explorer's view again."""

from __future__ import annotations

import ast
import linecache
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple

from ...model.clock import show_moment
from ...model.variables import reference_to, variable_that
from .scene import Scene


class Argument(NamedTuple):
    """Something that the user passed to `explore`."""

    value: Any
    written: str | None  # As their cell has it.

    def python(self, noun: str) -> str:
        """Where it can, it is Python that outlives the kernel."""
        return (
            self.written or variable_that(lambda other: other is self.value) or reference_to(self.value, noun)
        )


def written_arguments(caller: FrameType, names: tuple[str, ...]) -> dict[str, str]:
    """The source of each argument of the call of `explore` that a notebook's cell is making, by the parameter's name.

    A feed such as `read_feed("ships.csv")` is in no variable, so only the cell knows how to make it again.
    """
    code = caller.f_code
    first, last, start, end = next(islice(code.co_positions(), caller.f_lasti // 2, None))
    if caller.f_locals is not caller.f_globals or first is None or last is None:
        return {}
    lines = [line.encode() for line in linecache.getlines(code.co_filename)[first - 1 : last]] or [b""]
    lines[-1] = lines[-1][:end]
    try:
        call = ast.parse(b"".join(lines)[start:], mode="eval").body
    except (SyntaxError, ValueError):
        return {}
    if not isinstance(call, ast.Call) or not ast.unparse(call.func).endswith(("explore", "Explorer")):
        return {}
    if any(isinstance(each, ast.Starred) for each in call.args):
        return {}
    given = dict(zip(names, call.args, strict=False)) | {
        each.arg: each.value for each in call.keywords if each.arg
    }
    return {name: ast.unparse(value) for name, value in given.items()}


def cell(scene: Scene, arguments: dict[str, Argument]) -> str:
    """`arguments` has the feed, and any fences and basemap."""
    choice, view = scene.choice, scene.view
    call = [
        f"{name}={each.python(name)}" if name == "basemap" else each.python(name)
        for name, each in arguments.items()
    ]
    options = {"where": choice.where, "color": scene.colouring and scene.colouring.name}
    call += [f"{name}={value!r}" for name, value in options.items() if value is not None]
    lines = [f"explorer = ge.explore({', '.join(call)})"]
    lines += [
        f"explorer.add_fence({name!r}, {each.arguments()})" for name, each in scene.fences.sketches.items()
    ]
    if choice.window is not None:
        lines.append(f"explorer.window = {tuple(map(show_moment, choice.window))!r}")
    if scene.track is not None:
        lines.append(f"explorer.track = {scene.track!r}")
    if scene.has_map:
        lines.append(f"explorer.view = ({view.longitude:.6f}, {view.latitude:.6f}, {view.zoom:g})")
    return "\n".join([*lines, "explorer"])
