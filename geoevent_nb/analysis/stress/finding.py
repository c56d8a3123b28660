"""The harm of a mishap as a finding, so that the Stepper shows it as it does any fault."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...runners.mishaps.words import (
    blows_to,
    capitalised,
    deeds_of,
    forgetting,
    what_befell,
    what_was_forgotten,
)
from ...runners.rows import Rows
from ...runners.stepping.playback import Playback
from ..fault import Fault
from ..finding import Finding, HarmedEvent
from ..harm import Harm
from ..trial import Trial
from ..wiring import feeding
from ..words import time_of_day
from .choosing import remembers_events
from .real_harm import real_harm

MISHAP_HARM = "mishap-harm"
_ADVICE = "ge.stress tries remedies for this mishap, and gives the price of each."


class MishapFinding(Finding):
    """Its positions are those of the timeline that the two days share."""

    def __init__(self, bad: Playback, ordinary: Playback) -> None:
        self._bad, self._feed, graph = bad, Rows(bad.timeline.feeds), bad.graph
        outputs = real_harm(bad, ordinary)
        for rows in (side for each in outputs for side in (each.a, each.b)):
            rows.recorded = rows.positions
        harm = Harm.of(outputs, self._feed)
        above = [name for output in harm.harmed_outputs for name in feeding(graph, output)] or list(
            graph.nodes
        )
        node = next((name for name in above if remembers_events(graph.nodes[name])), above[-1])
        cause = " ".join(
            f"{capitalised(blow.title)} {deeds_of(blow, forgetting(graph, above))}."
            for blow in bad.timeline.blows
        )
        culprits = forgetting(graph, dict.fromkeys(above)) if bad.timeline.restarts else []
        fault = Fault(cause, harm, _ADVICE, culprits=culprits, severity="wrong results")
        super().__init__(MISHAP_HARM, node, fault, Trial(graph, None), bad.service, ())

    def at(self, position: int) -> list[HarmedEvent]:
        return [
            each._replace(cause=" ".join(self._causes(each)) or each.cause) for each in super().at(position)
        ]

    def _causes(self, row: HarmedEvent) -> Iterator[str]:
        """What befell the event itself, or else its track."""
        timeline, tracks, graph = self._bad.timeline, self._feed.tracks, self._bad.graph
        is_own = row.clock == timeline.clock[row.position] and row.track == tracks.name_of(row.position)
        codes = [code for code, name in enumerate(tracks.names) if name == row.track]
        earlier = np.flatnonzero(np.isin(tracks.codes[: row.position], codes))
        nodes = feeding(graph, str(row.output))
        told = [
            *(what_befell(timeline, row.position) if is_own else ()),
            *what_was_forgotten(self._bad, earlier, row.clock, nodes, is_event=is_own),
        ]
        yield from told
        for position in () if told else earlier[::-1].tolist():
            for blow in blows_to(timeline, recorded := int(timeline.recorded_at(position))):
                when = time_of_day(timeline.recorded_clock[recorded])
                yield f"{capitalised(blow.title)} {blow.did} this track's event of {when}."
                return
