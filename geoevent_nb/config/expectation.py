"""What a real server should send to each output, apart from what its wall clock decides."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..model.batch import Batch
from ..model.columns import to_python
from ..model.definition import Definition
from ..model.errors import InputError
from ..runners.rows import Rows
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..service.graph import Graph
from ..service.service import service_of
from .cells import cells_of
from .wall_clock import at_other_hours

FILE = "expected.json"
VERSION = 1
# Of an incident. The server has its own names for definitions.
_MADE_UP = {"definitionName", "definitionOwner"}
_TIMERS_RUN_ON = "1h"  # The server's timers do not stop when the Simulator does.


@dataclass
class Expectation:
    """The events of one definition at one output, each as the text that `cells_of` gives."""

    output: str
    fields: dict[str, str]  # Each one's type, in the server's order.
    compared: list[str]  # The others come from the wall clock, or only quote a node's settings.
    track: str | None
    time: str | None
    events: list[list[str]]
    positions: list[int]  # Of the event in the feed that caused each.
    # Whether these come depends on the wall clock: a timer makes them, or a test of the time of day lets them by.
    uncertain: list[list[str]]
    paced_by: list[str]  # The nodes whose results depend on when events arrive.


class Expected(NamedTuple):
    expectation: Expectation
    batch: Batch | None  # The events as an ordinary replay sends them.


def expected_of(service: Any, feeds: Sequence[Any]) -> list[Expected]:
    graph, timeline = graph_of(service), Timeline(feeds)
    expected = list(_replayed(graph, timeline))
    for variant in at_other_hours(graph):
        others = [each.expectation for each in _replayed(variant, timeline)]
        for ours, _ in expected:
            alike = [each for each in others if (each.output, each.compared) == (ours.output, ours.compared)]
            firm = {tuple(event) for each in alike for event in each.events}
            unshared = firm.symmetric_difference(map(tuple, ours.events))
            ours.uncertain += [
                *map(list, sorted(unshared)),
                *(event for each in alike for event in each.uncertain),
            ]
    return expected


def _replayed(graph: Graph, timeline: Timeline) -> Iterator[Expected]:
    playback = Playback(service_of(graph, None), timeline.running_until(_TIMERS_RUN_ON))
    definitions = graph.fresh().definitions_sent(timeline.definitions, guess=True)
    for output, links in graph.outputs.items():
        stream = playback.outputs[output]
        rows = Rows(stream.batches, timers=stream.timers)
        for places, batch in rows.take(np.arange(len(rows), dtype=np.intp)):
            expectation = _nothing_expected(graph, output, batch.definition)
            columns = [_cells(batch, field) for field in expectation.compared]
            events = np.array(columns, object).reshape(len(columns), len(batch)).T
            by_timer = np.isin(places, rows.timers)
            expectation.events = events[~by_timer].tolist()
            expectation.positions = batch.cause[~by_timer].tolist()
            expectation.uncertain = [list(each) for each in dict.fromkeys(map(tuple, events[by_timer]))]
            yield Expected(expectation, batch.take(batch.clock <= timeline.end))
        if not len(rows):
            known = [each for link in links for each in definitions[link.node]] or [Definition(output, {})]
            yield Expected(_nothing_expected(graph, output, known[0]), None)


def _cells(batch: Batch, field: str) -> list[str]:
    kind = batch.definition.fields[field]
    return cells_of(to_python(batch[field]), kind, kind.crs)


def _nothing_expected(graph: Graph, output: str, definition: Definition) -> Expectation:
    links = graph.outputs[output]
    ends = [graph.nodes[str(link.node)] for link in links]
    # A message is made inside the output, so a file beside it does not get it.
    own = {field for node in ends if node.form and node.form.is_output for field in node.traits.writes}
    fields = {field: str(kind) for field, kind in definition.fields.items() if field not in own}
    left_out = graph.clock_fields(links) | graph.setting_fields(links) | _MADE_UP
    compared = [field for field in fields if field not in left_out]
    track, time = (
        field if (field := definition.tags.get(tag)) in compared else None
        for tag in ("TRACK_ID", "TIME_START")
    )
    before = {name for link in links for name in (str(link.node), *graph.ancestors(str(link.node)))}
    paced = [
        name
        for name, node in graph.nodes.items()
        if name in before and node.traits.needs_clock and node.traits.hides
    ]
    return Expectation(output, fields, compared, track, time, [], [], [], paced)


def write_expectations(expectations: Sequence[Expectation], folder: Path) -> None:
    stored = {"version": VERSION, "outputs": [vars(each) for each in expectations]}
    (folder / FILE).write_text(json.dumps(stored), encoding="utf-8")


def read_expectations(folder: Path) -> list[Expectation]:
    """Those of a saved hand-over."""
    if not (folder / FILE).is_file():
        raise InputError(
            f"{folder} is a folder, and no hand-over with outputs to expect. Give an export, or save the sheet with "
            "its feed: build_sheet(service, feed).save(folder)."
        )
    try:
        stored = json.loads((folder / FILE).read_text(encoding="utf-8"))
        is_newer = stored["version"] > VERSION
        expectations = [] if is_newer else [Expectation(**each) for each in stored["outputs"]]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / FILE} is damaged. Save the hand-over again.") from None
    if is_newer:
        raise InputError(
            f"A newer geoevent-nb saved {folder}. Upgrade this one, or save the hand-over again."
        )
    return expectations
