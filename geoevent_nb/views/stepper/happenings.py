"""What the engine counted, by kind, with the occasions of each: the things that one can jump to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...runners.stepping.journal import Unprompted
from ...runners.stepping.occasions import OccasionList, as_array
from ...runners.stepping.playback import Playback
from ...service.node import Node
from ...service.traits import Outcome
from .key_traces import KeyTrace

OUTPUT, SENT, NULL = "output", "event sent", "null tag"
_KINDS = {"dropped": "drop", "null": NULL, "evicted": "eviction"}
USUAL_KINDS = (OUTPUT, *_KINDS.values())


class HappeningKind(NamedTuple):
    name: str  # As `Stepper.jump` calls it.
    place: str  # A node's name, or an output's.


class Happenings:
    def __init__(self, playback: Playback) -> None:
        self._timeline, journal = playback.timeline, playback.journal
        self.occasions: dict[HappeningKind, OccasionList] = {}
        for name, stream in playback.outputs.items():
            unprompted = [
                each
                for link in playback.graph.outputs[name]
                for each in journal.unprompted[str(link.node)]
                if isinstance(each.what, Batch) and link.port in (None, each.what.port)
            ]
            self.occasions[HappeningKind(OUTPUT, name)] = self._listed([stream.positions], unprompted)
        self.is_sent = np.zeros(len(playback), bool)  # For each event, whether it reached an output.
        for each in self.occasions.values():
            self.is_sent[each.events] = True
        for name, node in playback.graph.nodes.items():
            if node.traits.is_input:  # It only chooses among the feeds, and has no row in the strip.
                continue
            unprompted = journal.unprompted[name]
            rows = [each for each in unprompted if isinstance(each.what, Batch)]
            self.occasions[HappeningKind(SENT, name)] = self._listed([journal.sent[name].positions], rows)
            self._add_outcomes(name, journal.outcomes(name), unprompted)
            if (field := status_field(node)) is not None:
                self._add_statuses(name, field, journal.sent[name].batches, rows)

    def _add_outcomes(
        self, node: str, counted: Mapping[Outcome, np.ndarray], unprompted: list[Unprompted]
    ) -> None:
        alike: dict[str, list[Outcome]] = defaultdict(list)
        for outcome in counted:
            alike[_name_of(outcome)].append(outcome)
        for name, outcomes in alike.items():
            own = [each for each in unprompted if isinstance(each.what, Outcome) and each.what in outcomes]
            listed = self.occasions[HappeningKind(name, node)] = self._listed(
                [counted[each] for each in outcomes], own
            )
            if name == NULL:  # A null that a filter goes on to drop is how a service is meant to work.
                listed.events = listed.events[self.is_sent[listed.events]]

    def _add_statuses(self, node: str, field: str, sent: list[Batch], unprompted: list[Unprompted]) -> None:
        def having(batch: Batch, status: str) -> np.ndarray:
            return np.asarray(batch[field] == status, bool)

        for status in dict.fromkeys(each for batch in sent for each in pd.unique(batch[field])):
            own = [
                each._replace(clock=each.clock[rows], positions=each.positions[rows])
                for each in unprompted
                if isinstance(each.what, Batch) and (rows := having(each.what, status)).any()
            ]
            positions = [batch.cause[having(batch, status)] for batch in sent]
            self.occasions[HappeningKind(status.lower(), node)] = self._listed(positions, own)

    def _listed(self, positions: list[np.ndarray], unprompted: list[Unprompted]) -> OccasionList:
        """The journal puts all at the positions of events, and also lists those that no event caused."""
        events = positions[0] if len(positions) == 1 else np.sort(np.concatenate(positions), kind="stable")
        if unprompted:
            total = len(self._timeline)
            counts = np.bincount(events, minlength=total)
            counts -= np.bincount(np.concatenate([each.positions for each in unprompted]), minlength=total)
            events = np.repeat(np.arange(total, dtype=np.int64), counts)
        others = (as_array(self._timeline, each.clock, each.positions, each.is_poll) for each in unprompted)
        return OccasionList(self._timeline, events, others)


def kinds_in(part: KeyTrace, nodes: Mapping[str, Node], reached_output: bool) -> Iterable[HappeningKind]:
    """What `Happenings` counts, in one key's part of a trace. `reached_output` is for the occasion as a whole."""
    for name, events in part.outputs.items():
        yield from [HappeningKind(OUTPUT, name)] * len(events)
    for visit in part.visits:
        yield from [HappeningKind(SENT, visit.node)] * len(visit.sent)
        names = [_name_of(remark.outcome) for remark in visit.remarks if remark.outcome is not None]
        if (field := status_field(nodes[visit.node])) is not None:
            names += [event[field].lower() for event in visit.sent]
        yield from (HappeningKind(name, visit.node) for name in names if name != NULL or reached_output)


def status_field(node: Node) -> str | None:
    """The field in which a detector's records say Started, Ongoing or Ended, if they do."""
    episodes = node.traits.episodes
    return episodes.field if episodes is not None and isinstance(episodes.begins, str) else None


def _name_of(outcome: Outcome) -> str:
    return _KINDS.get(outcome.kind, outcome.reason)
