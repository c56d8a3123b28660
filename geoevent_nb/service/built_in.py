"""BuiltIn: the base of the processors that come with the package."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from ..model.errors import InputError
from .context import Context
from .node import Node
from .processor import Processor


class BuiltIn(Node, Processor):
    """A processor that is its own node. It writes the hooks of `Node`, and users call the methods of `Processor`."""

    name = Processor.name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        is_ours = cls.__module__.startswith("geoevent_nb.")
        if "handle" in vars(cls) and cls.__base__ is not BuiltIn and not is_ours:
            raise InputError(
                f"{cls.__name__} changes the rule of a built-in processor, whose batch path would not follow. "
                "Subclass ge.Processor instead, and chain the two."
            )

    @property
    def settings(self) -> Mapping[str, Any]:
        """Its constructor's arguments by name, read-only. Defaults are included, and `name` is not."""
        return self.geoevent_construction.settings()

    def geoevent_node(self) -> Node:
        return self

    def _constructed(self) -> None:
        self.geoevent_construction = self.geoevent_construction.detached()
        self._set_up()

    def copy(self, context: Context | None = None) -> Self:
        twin = super().copy(context)
        twin.geoevent_runs_as(twin)
        return twin
