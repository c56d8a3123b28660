"""build_sheet: how to build a service in GeoEvent Manager, or what to change there."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..model.definition import Definition
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..service.graph import Graph
from .changes import Entry, changes, named_like, whole
from .fence_store import FenceStore
from .handover import save_handover
from .inputs import export_of, input_definitions
from .outline import Outline, remarks, sections
from .properties import WITHHELD, ServiceExport
from .step import CONNECT, SHARED
from .steps import Blueprint

_COLUMNS = ["node", "processor", "after", "parameter", "value"]
_HOW_TO_TYPE = (
    "In a condition, type a value without its quotes. IS NULL is the operator ISNULL, and IS NOT NULL is that "
    "inside a NOT."
)


class BuildSheet:
    """What `build_sheet` returns. Print it, show it in a notebook, or save it for the server's administrator.

    Attributes
    ----------
    table : DataFrame
        A row for each parameter: ``node``, ``processor``, ``after``, ``parameter`` and ``value``. After the nodes and
        outputs come the server settings, geofences, lookup tables and definitions that they need. A sheet of changes
        also has ``change`` (``"add"``, ``"change"`` or ``"remove"``) and ``was``, and is empty if there are none.
    warnings : list of str
        What the server cannot do, and then what else to know before starting, each after its node's name.
    approximate : list of str
        The nodes whose step is only the nearest thing that the server can do. With none, the sheet is exact.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.build_sheet(ge.EveryNth(3)).warnings
    ['EveryNth: ...']
    """

    def __init__(
        self,
        outline: Outline,
        entries: list[Entry],
        blueprint: Blueprint,
        replayed: tuple[Any, Sequence[Any]],
        *,
        is_changes: bool,
    ) -> None:
        self.outline, self._entries, self._blueprint = outline, entries, blueprint
        (self._service, self._feeds), self._is_changes = replayed, is_changes
        self.warnings = [*outline.cannot, *outline.notes]
        self.approximate = [step.node for step in blueprint.steps if step.cannot]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each parameter, or for each that changes."""
        rows = []
        for step, change, settings in sorted(self._entries, key=lambda entry: entry.step.processor in SHARED):
            # A new node's connection has a column of its own.
            listed = [each for each in settings.items() if change == "change" or each[0] != CONNECT]
            for label, (value, was) in listed or [("", ("", None))]:
                rows.append((step.node, step.processor, step.after, label, value, change, was or ""))
        table = pd.DataFrame(rows, columns=[*_COLUMNS, "change", "was"])
        return table if self._is_changes else table[_COLUMNS]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write all that the administrator needs to build the service, and to test it.

        That is the sheet as one page, the fences as GeoJSON and each enricher's own table. If the sheet was given
        feeds, it is also those as a Simulator file, and the outputs to expect from them as CSV. The page lists the
        files, and says which data each holds. None holds a password or a token.

        Parameters
        ----------
        folder : str or Path
            A new or empty folder, or one that holds an earlier hand-over and nothing else, which is replaced.

        Returns
        -------
        Path
            The page.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> page = ge.build_sheet(ge.Filter("SOG > 30"), ge.datasets.harbor().head(100)).save("fast ships")
        >>> sorted(file.name for file in page.parent.rglob("*.csv"))
        ['feed.csv', 'output.csv']
        """
        from ..views.results.sheet import write_sheet_page

        write_page = functools.partial(write_sheet_page, self.outline, graph_of(self._service))
        return save_handover(folder, self._service, self._blueprint, self._feeds, write_page)

    def __repr__(self) -> str:
        return str(self.outline)

    def _repr_html_(self) -> str:
        from ..views.results.sheet import sheet_html

        return str(sheet_html(self.outline))


def build_sheet(service: Any, *feeds: Any, since: Any = None) -> BuildSheet:
    """List the steps that build a service in GeoEvent Manager, under its own names and units.

    What the server cannot do comes first, with the nearest thing that it can. A service from `read_config` also has
    its inputs, its outputs and its custom processors' properties. One that is not known to be harmless is listed by
    name alone, since it may be a secret.

    Parameters
    ----------
    service : Service, chain or processor
        What to build.
    *feeds : DataFrame or Definition
        Its feeds, or their definitions. With them, the sheet knows which fields are new and what their types are.
    since : Service, chain or processor, optional
        What the server has now. The sheet then lists only what to add, change and remove. Nodes are matched by name,
        and those that were given none by their settings.

    Returns
    -------
    BuildSheet

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.build_sheet(ge.EventVolumeController("2min")).table["value"].tolist()[:2]
    ['120', '1']
    >>> ge.build_sheet(ge.EventVolumeController("2min"), since=ge.EventVolumeController(60))
    Changes to make
    <BLANKLINE>
    1. Change: EventVolumeController (Event Volume Controller)
       Interval (seconds): 120  (was: 60)
    """
    graph, name = graph_of(service), getattr(service, "name", None)
    name = None if name in graph.nodes else name
    recordings = [feed for feed in feeds if not isinstance(feed, Definition)]
    given = [feed for feed in feeds if isinstance(feed, Definition)]
    given += Timeline(recordings).definitions if recordings else []
    if given:
        graph.fresh().check_feeds(given)
    graphs = [graph] if since is None else [graph_of(since), named_like(graph_of(since), graph)]
    *old, new = _blueprints(graphs, given, getattr(since, "name", name) if name else None)
    entries = list(changes(old[0].steps, new.steps) if old else map(whole, new.steps))
    title = ("Changes to make" if old else "Build sheet") + (
        f" {'in' if old else 'for'} {name}" if name else ""
    )
    outline = Outline(
        title,
        remarks(entries, lambda step: step.cannot),
        remarks(entries, lambda step: step.notes),
        sections(entries),
        _footnotes(entries, new, graphs),
    )
    return BuildSheet(outline, entries, new, (service, recordings), is_changes=bool(old))


def _blueprints(graphs: Sequence[Graph], given: Sequence[Definition], prefix: str | None) -> list[Blueprint]:
    nodes = [node for graph in graphs for node in graph.nodes.values()]
    keeping = [each for node in nodes for each in node.traits.fences if node.sheet().shows_categories]
    earlier = {name: rule for rule, name in graphs[0].holders.items()}
    successors = {rule: earlier.get(name, rule) for rule, name in graphs[-1].holders.items()}
    sets = (each for node in nodes for each in node.traits.fences)
    store = FenceStore(sets, keeping=keeping, successors=successors)
    # A service that was pasted as Python has lost what its export said, and that has not changed on the server.
    known = next(filter(None, map(export_of, graphs)), ServiceExport({}))
    exports = [export_of(graph) or known for graph in graphs]
    return [
        Blueprint(graph, given or input_definitions(graph, export), export, store, prefix or "Feed")
        for graph, export in zip(graphs, exports, strict=True)
    ]


def _footnotes(entries: Sequence[Entry], new: Blueprint, graphs: Sequence[Graph]) -> list[str]:
    notes = [] if entries else ["There is nothing to change."]
    typed = (
        text
        for entry in entries
        for label, (text, _) in entry.settings.items()
        if re.search("Condition|^When", label)
    )
    if len(graphs) == 1 and any(re.search("'|NULL", text) for text in typed):
        notes.append(_HOW_TO_TYPE)
    are_two_exports = len(set(filter(None, map(export_of, graphs)))) > 1
    if are_two_exports and any(WITHHELD in step.parameters.values() for step in new.steps):
        notes.append("Properties that may be secret were not compared.")
    return notes
