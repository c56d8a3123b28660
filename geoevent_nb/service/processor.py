"""Processor: the base of every processor, and of a user's own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from ..model.errors import GeoEventError, InputError, KeywordError, did_you_mean, listed
from ..model.event import Event
from .arguments import Construction
from .assembly import Assembly
from .chain import OUTPUT, Chain, link
from .engine import Engine
from .graph import ENTRY, Graph, Link
from .hooks import Drop
from .node import Node
from .runnable import Runnable
from .user_node import UserNode

Value = TypeVar("Value")


class _Overridable(Generic[Value]):
    """Like a property, but it gives way to whatever a user's processor calls by the same name."""

    def __init__(self, read: Callable[[Processor], Value]) -> None:
        self._read, self._name, self.__doc__ = read, read.__name__, read.__doc__

    def __get__(self, processor: Processor | None, owner: type) -> Value:
        for mixin in owner.__mro__[owner.__mro__.index(Processor) + 1 :]:
            if self._name in vars(mixin):
                return getattr(super(Processor, owner if processor is None else processor), self._name)
        if processor is None and any(self._name in inspect.get_annotations(cls) for cls in owner.__mro__):
            raise AttributeError(self._name)  # Or a dataclass would take this for its field's default.
        return self if processor is None else self._read(processor)  # type: ignore[return-value]


class Processor(Runnable[list[Event], pd.DataFrame]):
    """The base of every processor. To write your own, subclass it and write `handle`.

    Keep all state on `self`. Replays, chains and the Stepper work on copies of it, and a failed call puts it back.
    `Drop`, `remembers`, `on_clock` and `on_batch` let it explain a drop, show its state, act when time passes and
    handle a whole DataFrame at once.

    Parameters
    ----------
    *args, **options
        Those of a subclass's own `__init__`. They are kept for `settings` and `repr`.
    name : str, optional
        The node's name in a service. Every subclass takes it, whatever its `__init__` says.

    Attributes
    ----------
    partition_key : str, optional
        The field or tag that all its state is kept by. With one, it can run on a cluster.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> class Count(ge.Processor):
    ...     def __init__(self):
    ...         self.seen = {}
    ...
    ...     def handle(self, event):
    ...         self.seen[event.track_id] = self.seen.get(event.track_id, 0) + 1
    ...         yield {**event, "count": self.seen[event.track_id]}
    >>> ge.replay(Count(), ge.datasets.campus().head(3)).output["count"].tolist()
    [1, 2, 3]
    """

    # Slots keep `vars(self)` for the subclass alone. These, and the methods that only the package calls, have long
    # names so that no name of a user's collides with them.
    __slots__ = ("_processor_engine", "_processor_node", "geoevent_construction")
    _processor_engine: Engine | None
    _processor_node: Node | None
    geoevent_construction: Construction

    partition_key: ClassVar[str | None] = None

    def __new__(cls, *args: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self.geoevent_construction = Construction(cls, args, options)
        self._processor_engine = self._processor_node = None
        return self

    def __init__(self, *, name: str | None = None) -> None:
        if name is not None:
            self.name = name

    def __init_subclass__(cls) -> None:
        # A dataclass adds its __init__ after this, and only if the class has none of its own.
        if "__init__" in vars(cls):
            cls.__init__ = _checked(cls.__init__)  # type: ignore[method-assign]

    def handle(self, event: Event) -> Iterable[Event | Mapping[str, Any] | Drop]:
        """The rule for one event, which a subclass writes. To run it, call `process`.

        Parameters
        ----------
        event : Event

        Yields
        ------
        Event, dict or Drop
            What the event gives rise to. A dict keeps the input's definition name, its clock, and the tags of the
            fields that it kept. To drop the event, yield nothing, or a `Drop` that says why.
        """
        raise InputError(
            f"{type(self).__name__} needs a method `def handle(self, event)` that yields events."
        )

    @property
    def name(self) -> str:
        """The name that it was given, or else its class's, numbered where a service has several."""
        return self.geoevent_construction.shown_name

    @name.setter
    def name(self, name: str) -> None:
        self.geoevent_construction = self.geoevent_construction.renamed(name)

    @_Overridable
    def cache(self) -> pd.DataFrame:
        """Its state now, as a DataFrame."""
        return self.geoevent_node().cache_frame()

    @_Overridable
    def settings(self) -> Mapping[str, Any]:
        """Its constructor's arguments by name, read-only. Defaults are included, and `name` is not."""
        return self.geoevent_construction.settings()

    def reset(self) -> None:
        """Forget all state, as publishing a service does."""
        self.geoevent_node().clear()
        self._processor_engine = None

    def __or__(self, other: Any) -> Chain:
        return link(self, other)

    def __repr__(self) -> str:
        return self.geoevent_construction.source()

    def _constructed(self) -> None:
        """Called when the outermost __init__ has returned."""

    def geoevent_node(self) -> Node:
        """What runs a user's processor. A built-in one is its own node."""
        if self._processor_node is None:
            self._processor_node = UserNode(self, usual_cache=Processor.cache)
        return self._processor_node

    def geoevent_runs_as(self, node: Node) -> None:
        """Tie a new copy of a processor to its own node, apart from the original's."""
        self._processor_node, self._processor_engine = node, None

    def geoevent_graph(self) -> Graph:
        if not self.geoevent_node().traits.synced:
            return self._graph_alone()
        assembly = Assembly()
        return assembly.finish(assembly.add(self._graph_alone()))

    def _graph_alone(self) -> Graph:
        return Graph({self.name: self.geoevent_node()}, {self.name: [ENTRY]}, {OUTPUT: [Link(self.name)]})

    def _running_engine(self) -> Engine:
        if self._processor_engine is None:
            node, graph = self.geoevent_node(), self._graph_alone()
            if (
                node.traits.synced and not node.context.shared
            ):  # In a service, it meets that service's fences.
                graph = self.geoevent_graph().mapped(
                    lambda each: node if each.origin is node.origin else each
                )
                for each in graph.nodes.values():
                    node.context.adopt(each)
            self._processor_engine = Engine(graph, node.context)
        return self._processor_engine


def _checked(init: Callable[..., None]) -> Callable[..., None]:
    """Make a constructor take `name=`, explain a misspelled keyword, and name the node in its errors."""
    signature = inspect.signature(init)

    @functools.wraps(init)
    def checked(self: Processor, *args: Any, **options: Any) -> None:
        try:
            if options.get("name") is not None:
                self.name = options["name"]
            if "name" not in signature.parameters:
                options.pop("name", None)
            _check_call(signature, self, args, options)
            init(self, *args, **options)
            if type(self).__init__ is checked:
                self._constructed()
        except GeoEventError as error:
            error.blame(self.name)
            raise

    return checked


def _check_call(
    signature: inspect.Signature, processor: Processor, args: Any, options: dict[str, Any]
) -> None:
    try:
        signature.bind(processor, *args, **options)
    except TypeError as error:
        known = list(signature.parameters)[1:]
        unknown = [option for option in options if option not in known]
        problem = (
            f"There is no option {unknown[0]!r}.{did_you_mean(unknown[0], known)}" if unknown else f"{error}."
        )
        raise KeywordError(f"{problem[0].upper()}{problem[1:]} It takes {listed(known)}.") from None


Processor.__init__ = _checked(Processor.__init__)  # type: ignore[method-assign]
