"""Where the tables at the end of two services first hold different rows. `compare` sees only the events."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ..model.batch import Batch
from ..model.columns import column_of, objects, to_python
from ..model.definition import Definition
from ..model.fields import STRING
from ..model.keys import key_of
from ..runners.rows import Rows
from ..runners.stepping.cursor import Cursor
from ..runners.stepping.occasions import Occasion, end_of, event_at
from ..runners.stepping.playback import Playback
from ..service.engine import Engine
from .harm import Harm, Kind, Part, Terms
from .wiring import is_table

_KEYS = Definition("Rows", {"key": STRING}, {"TRACK_ID": "key"})
_TERMS = Terms(
    "row",
    {
        "stays": "[is|are] left in the table",
        "lost": "[is|are] missing from the table",
        "changed": "[is|are] wrong",
    },
)


def final_tables(playback: Playback) -> dict[str, str]:
    """For each output that comes straight from a table, that node's name."""
    graph = playback.graph
    return {
        output: link.node
        for output, links in graph.outputs.items()
        for link in links
        if link.node is not None and is_table(graph.nodes[link.node])
    }


def first_wrong_rows(playback: Playback, right: Playback, ignoring: Collection[str]) -> Harm:
    """The rows that differ at the first poll's end at which any do. With no polls, at the end of the feed."""
    ours, theirs, timeline = final_tables(playback), final_tables(right), playback.timeline
    if len(playback.outputs) == len(right.outputs) == 1:
        pairs = list(zip(ours.values(), theirs.values(), strict=False))
    else:
        pairs = [(ours[output], theirs[output]) for output in ours if output in theirs]
    cursors = Cursor(playback), Cursor(right)
    occasions = [end_of(end) for end in timeline.poll_ends] or [event_at(timeline, len(timeline) - 1)]
    for occasion in occasions if pairs else ():
        for our_table, their_table in pairs:
            held = _rows(playback, cursors[0].after(occasion), our_table, ignoring)
            due = _rows(right, cursors[1].after(occasion), their_table, ignoring)
            if held != due:
                return _harm(held, due, occasion)
    return Harm()


def _rows(
    playback: Playback, engine: Engine, name: str, ignoring: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Each key's values that are not null."""
    node = engine.graph.nodes[name]
    frame = node.cache_frame()
    if frame.empty:
        return {}
    arriving = (node.traits.key_field(batch.definition) for batch in playback.journal.received[name].batches)
    key = next((each for each in arriving if each in frame), frame.columns[0])
    columns = {
        each: to_python(column_of(frame[each])) for each in frame if each == key or each not in ignoring
    }
    return {
        str(key_of(value)): {field: own[at] for field, own in columns.items() if own[at] is not None}
        for at, value in enumerate(columns[key])
    }


def _harm(held: dict[str, dict[str, Any]], due: dict[str, dict[str, Any]], occasion: Occasion) -> Harm:
    kinds: dict[Kind, list[str]] = {
        "stays": [key for key in held if key not in due],
        "lost": [key for key in due if key not in held],
        "changed": [key for key in held if key in due and held[key] != due[key]],
    }

    def part(kind: Kind, keys: list[str]) -> Part:
        clock, cause = (
            np.full(len(keys), each, np.int64) for each in (occasion.clock, occasion.position - 1)
        )
        batch, numbers = Batch.of(_KEYS, {"key": objects(keys)}, clock, cause.clip(0)), np.arange(len(keys))
        return Part(None, kind, Rows([batch], timers=numbers), numbers)

    return Harm([part(kind, keys) for kind, keys in kinds.items() if keys], _TERMS)
