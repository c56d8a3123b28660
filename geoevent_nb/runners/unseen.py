"""For `Run.explain`: the events of a track that an enter or exit never got, and the nodes that stopped them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..service.trace import Trace
from .rows import Keys
from .stepping.playback import Playback


def unseen_in_words(playback: Playback, tracks: Keys, trace: Trace) -> Iterator[str]:
    """A sentence for each enter or exit that this event reached, and that its track's previous events did not."""
    graph, code = playback.graph, tracks.codes[trace.position]
    reached = dict.fromkeys(visit.node for visit in trace.visits if visit.event is not None)
    for name in (each for each in reached if code >= 0 and graph.nodes[each].traits.enters_and_exits):
        journal, earlier = playback.journal, np.flatnonzero(tracks.codes[: trace.position] == code)
        seen = earlier[np.isin(earlier, journal.received[name].positions)]
        unseen, onward = earlier[earlier > seen.max(initial=-1)], [name, *graph.ancestors(name)]
        counts: dict[str, int] = {}
        for other in (each for each in onward[1:] if not graph.nodes[each].traits.is_input):
            ports = {link.port for user in onward for link in graph.upstream[user] if link.node == other}
            stopped = unseen[np.isin(unseen, journal.received[other].positions)]
            for batch in journal.sent[other].batches:
                stopped = np.setdiff1d(stopped, batch.cause) if ports & {None, batch.port} else stopped
            counts |= {other: len(stopped)} if len(stopped) else {}
        if total := sum(counts.values()):
            nodes = " and ".join(
                f"{each} ({count:,})" if len(counts) > 1 else each for each, count in counts.items()
            )
            events = "previous event" if total == 1 else f"{total:,} earlier events"
            yield f"{nodes} hid this track's {events} from {name}"
