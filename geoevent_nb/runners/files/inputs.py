"""A run's arguments as feeds of files, and the warnings that reading them gives."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pandas as pd

from ...io.files.chunks import ChunkedFeed, FileFeed
from ...io.files.paths import expand
from ...model.definition import Definition
from ...model.errors import InputError, counted, warn
from ...model.options import text
from ...service.graph import Graph

_MOST_WARNINGS = 20
_PARTICULARS = r"\(.*?\)|such as .*|[\d,]+ \w+"


@contextmanager
def opened(graph: Graph, given: Sequence[Any], **options: Any) -> Iterator[list[FileFeed]]:
    """The files make one feed, unless the service asks for feeds by name or one dict names them."""
    name, given = options.pop("name", None), [_rereadable(each) for each in given]
    if len(given) == 1 and isinstance(given[0], Mapping):
        named = [(text(name, "A feed's name"), _rereadable(paths)) for name, paths in given[0].items()]
    else:
        named = [(name, paths) for paths in given]
    if not named or any(isinstance(paths, pd.DataFrame) for _, paths in named):
        raise InputError("Give files, folders or patterns after the service. For a frame, use replay.")
    if len(given) > 1 and (name is not None or not any(node.traits.expects for node in graph.nodes.values())):
        named = [(name, [file for paths in given for file in expand(paths)])]
    with ExitStack() as stack:
        yield [stack.enter_context(closing(FileFeed(paths, name, **options))) for name, paths in named]


def _rereadable(paths: Any) -> Any:
    """A list in place of an iterator, such as `Path.glob` gives."""
    return list(paths) if isinstance(paths, Iterator) else paths


def definitions_of(feeds: Sequence[ChunkedFeed]) -> list[Definition]:
    """Those that are known. All are, once the feeds have been read rightly."""
    return [feed.definition for feed in feeds if feed.definition is not None]


def warn_once_of_each(messages: Iterable[str]) -> None:
    """Each chunk warns of its own rows. Warnings that differ only in those are given as one."""
    firsts: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for message in dict.fromkeys(messages):
        kind = re.sub(_PARTICULARS, "", message)
        firsts.setdefault(kind, message)
        counts[kind] += 1
    for kind, message in list(firsts.items())[:_MOST_WARNINGS]:
        others = counts[kind] - 1
        warn(
            f"{message} The like was found in {counted(others, 'other part')} of the feed."
            if others
            else message
        )
    if len(firsts) > _MOST_WARNINGS:
        warn(f"There were {len(firsts) - _MOST_WARNINGS} more warnings.")
