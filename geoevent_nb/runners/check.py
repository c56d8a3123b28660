"""check_processor: do events and batches agree?"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
from geopandas.array import GeometryDtype

from ..io.formats.arrow import to_wkb
from ..model.batch import interleave
from ..model.clock import timestamp
from ..model.errors import GeoEventError
from ..model.event import Event
from ..schema.frames import to_feed
from ..service.chain import graph_of
from ..service.engine import Engine
from ..service.summary import summarise
from .run import Run
from .stepping.playback import Playback
from .timeline import Timeline

_SMALL, _LARGE = 7, 101
_MOST_BATCHES = 200  # About. A long feed gets larger ones.


class Disagreement(GeoEventError, AssertionError):
    """The same events gave different results."""


def check_processor(processor: Any, *feeds: Any) -> None:
    """Raise an error unless single events and batches of several sizes give the same outputs, counts and caches.

    That holds an `on_batch` method equal to `handle`.
    Each pass uses a fresh copy, so it also finds state kept outside `self`, randomness and use of the wall clock.

    Parameters
    ----------
    processor : Processor, Chain or Service
    *feeds : DataFrame or Polls
        As `replay` takes them. A few hundred events are enough.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> seen = []
    >>> class Leaky(ge.Processor):
    ...     def handle(self, event):
    ...         seen.append(event)
    ...         yield {**event, "count": len(seen)}
    >>> ge.check_processor(Leaky(), ge.datasets.campus())
    Traceback (most recent call last):
    geoevent_nb.runners.check.Disagreement: The output 'output' differs between one event at a time ...
    """
    timeline = Timeline(feeds)
    engine = Engine.sandboxed(graph_of(processor))
    singly: dict[str, list[Event]] = {name: [] for name in engine.graph.outputs}
    for made in _one_by_one(engine, timeline):
        for name, sent in made.items():
            singly[name] += sent
    expected = {name: to_feed(sent) for name, sent in singly.items()}
    scale = max(1, len(timeline) // (_SMALL * _MOST_BATCHES))
    for size in (None, _SMALL * scale, _LARGE * scale):
        run = Run(Playback(processor, timeline, batch_size=size))
        way = "as one batch" if size is None else f"in batches of {size}"
        for name, sent in singly.items():
            if sent or len(run[name]):
                _same(expected[name], run[name], f"The output {name!r}", way)
        for name, node in engine.graph.nodes.items():
            caches = node.cache_frame(), run.cache(name)
            if node.traits.opaque:  # A user's dicts are equal in whatever order they were filled.
                caches = _sorted(caches[0]), _sorted(caches[1])
            _same(*caches, f"The cache of {name}", way)
        # A batch path has no size of cache between the rows of one frame.
        counts = [each.drop(columns="cache_peak") for each in (summarise(engine.graph), run.summary())]
        _same(counts[0], counts[1], "The summary", way)


def _one_by_one(engine: Engine, timeline: Timeline) -> Iterator[dict[str, list[Event]]]:
    for position, (_, event) in enumerate(interleave(timeline.feeds)):
        yield engine.process(event)
        for end in timeline.polls_ending(position, position + 1):
            yield engine.end_poll(timestamp(end.at), end.name)


def _sorted(cache: pd.DataFrame) -> pd.DataFrame:
    rows = [tuple(map(str, row)) for row in cache.itertuples(index=False)]
    return cache.iloc[sorted(range(len(rows)), key=rows.__getitem__)].reset_index(drop=True)


def _are_plainly_equal(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """A quick yes. pandas' own test compares geometries one by one."""

    def comparable(column: pd.Series) -> pd.Series:
        is_geometry = isinstance(column.dtype, GeometryDtype)
        return pd.Series(pd.arrays.ArrowExtensionArray(to_wkb(column.array))) if is_geometry else column

    with suppress(ValueError):  # A column of arrays.
        return one.dtypes.equals(other.dtypes) and all(
            comparable(ours).equals(comparable(theirs))
            for (_, ours), (_, theirs) in zip(one.items(), other.items(), strict=True)
        )
    return False


def _same(singly: pd.DataFrame, batched: pd.DataFrame, what: str, way: str) -> None:
    singly, batched = pd.DataFrame(singly), pd.DataFrame(batched)
    if _are_plainly_equal(singly, batched):
        return
    try:
        pd.testing.assert_frame_equal(singly, batched, check_exact=True)
    except AssertionError as difference:
        raise Disagreement(
            f"{what} differs between one event at a time (left) and the same events {way} (right). Keep all state on "
            f"self, take the time from event.received_time, use no randomness, and make any on_batch "
            f"method do what handle does.\n{difference}"
        ) from None
