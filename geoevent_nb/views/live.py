"""A live run's present moment, as plain data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..model.errors import counted, shortened
from ..runners.live.snapshot import Snapshot
from .map.locations import MOST_MARKS, TrackLocations
from .map.viewport import Viewport
from .words import Data, shown, time_of_day

_ROWS_SHOWN, _PROBLEMS_SHOWN = 6, 3
_STATES = {"connected": "sent", "listening": "held", "finished": "held", "stopped": "dropped"}


class LiveMoment:
    def __init__(self, now: Snapshot) -> None:
        self._now = now
        first = min((int(batch.cause[0]) for batch in now.events), default=0)
        self.locations = TrackLocations([replace(batch, cause=batch.cause - first) for batch in now.events])
        self._sent = now.sent - first

    def map(self, view: Viewport, fence_note: str) -> Data:
        latest = self.locations.latest(len(self.locations.rows))[0]
        shown, notes = (
            latest[-MOST_MARKS:],
            [f"The last {counted(len(self.locations.rows), 'event')}.", fence_note],
        )
        if len(shown) < len(latest):
            notes.append(f"Only the {MOST_MARKS} latest of {len(latest):,} tracks are marked.")
        is_sent = np.isin(shown, self._sent)
        by_symbol = {"dropped": shown[~is_sent], "sent": shown[is_sent]}
        drawn = [
            {"symbol": symbol, "marks": self.locations.places[own].tolist(), "isOther": True}
            for symbol, own in by_symbol.items()
            if len(own)
        ]
        return {"view": view.data, "drawn": drawn, "note": " ".join(filter(None, notes))}

    @property
    def health(self) -> list[Data]:
        sources = [
            {"mark": _STATES.get(state, "fault"), "name": source, "words": state}
            for source, state in self._now.sources
        ]
        problems = [
            {
                "mark": "fault",
                "name": each.kind,
                "words": f"at {time_of_day(each.time)[:8]} UTC: {shortened(each.message, 200)} "
                + shortened(each.record or "", 100),
            }
            for each in self._now.problems[: -_PROBLEMS_SHOWN - 1 : -1]
        ]
        more = [{"mark": "note", "name": "", "words": "live.problems has more."}] * (
            len(self._now.problems) > _PROBLEMS_SHOWN
        )
        return [*sources, *problems, *more]

    @property
    def nodes(self) -> list[list[str]]:
        """Each node's name, counts and caption, and then each output's."""
        nodes = [
            [name, "{received:,} in, {sent:,} out".format_map(node.counts), node.caption()]
            for name, node in self._now.graph.nodes.items()
        ]
        return [*nodes, *([name, counted(total, "event"), ""] for name, total in self._now.totals.items())]

    @property
    def outputs(self) -> list[Data]:
        return [{"name": name, **self._latest_rows(name)} for name in self._now.outputs]

    def _latest_rows(self, output: str) -> Data:
        batches = [
            batch.take(slice(-_ROWS_SHOWN, None)) for batch in self._now.outputs[output][-_ROWS_SHOWN:]
        ]
        latest = [row for batch in batches for row in zip(batch.clock.tolist(), batch.events(), strict=True)][
            ::-1
        ][:_ROWS_SHOWN]
        if not latest:
            return {"rows": []}
        # What the service added comes first, since a wide table scrolls.
        given = {field for batch in self._now.events for field in batch.definition.fields}
        track = latest[0][1].definition.tags.get("TRACK_ID")
        fields = sorted(latest[0][1], key=lambda field: (field != track, field in given))
        rows = [
            {"values": [time_of_day(clock)[:8], *(shown(event.get(field)) for field in fields)]}
            for clock, event in latest
        ]
        return {"columns": ["received", *fields], "rows": rows}
