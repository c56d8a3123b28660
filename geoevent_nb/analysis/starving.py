"""What a node that follows tracks would have reported, had the nodes above it hidden nothing from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from ..expressions.conditions import Condition, leaves, sql_of
from ..expressions.tree import Call, walk
from ..model.batch import Batch, by_definition
from ..model.clock import duration
from ..model.columns import to_python
from ..model.errors import counted
from ..runners.rows import Rows, previous_rows
from ..schema.names import GENERIC_ID, track_rank
from ..service.chain import OUTPUT
from ..service.graph import Graph, Link
from ..service.node import Node
from ..service.traits import Episodes
from .contradictions import only_rules_out, rules_out
from .dependence import overlap
from .differences import Differences
from .edits import Add, Draft, Edit, Place, Remove, edited
from .experiments import (
    alert_noun,
    alert_rows,
    differences,
    fields_of,
    harm_below,
    harm_between,
    is_beginning,
    is_throttle,
)
from .feed_faults import FeedFault, faulty_positions, is_about_quality
from .harm import Harm
from .positions import united
from .reordering import keeps_far_fewer, thinning_last
from .stand_ins import Gate, Informed, Recorded
from .trial import Trial, Unplayable
from .wiring import detects, follows_tracks, is_joiner, outputs_fed

_NEARLY_ALL = 0.9  # A processor may pass over an event, such as one with a null, and still go by its last.
_RANGES = ("<", "<=", ">", ">=", "between")


def likely_hiders(trial: Trial, name: str) -> list[str]:
    """With no events to go by: the nodes above that surely let a track through, but not all of its events."""
    graph = trial.graph

    def hides(other: str) -> bool:
        traits = graph.nodes[other].traits
        if trial.played(name):  # A quiet alarm is no fault.
            return traits.hides and bool(traits.enters_and_exits)
        return traits.thins or (
            traits.hides and any(_varies(graph, other, each) for each in traits.conditions)
        )

    return list(filter(hides, graph.ancestors(name)))


def _varies(graph: Graph, name: str, condition: Condition) -> bool:
    """Whether a condition surely changes along a track. `type = 'bus'` need not."""
    above = [graph.nodes[other].traits for other in graph.ancestors(name)]
    tags = {field.casefold() for traits in above if traits.queries for field in traits.writes}
    for leaf in leaves(condition):
        if (sql := sql_of(leaf)) is None or tags.intersection(field.casefold() for field in sql.fields):
            return True
        has_range = any(isinstance(part, Call) and part.function in _RANGES for part in walk(sql.tree))
        if has_range and any(
            track_rank(field) < GENERIC_ID and not is_about_quality(field) for field in sql.fields
        ):
            return True
    return False


class Starving:
    """The events that were hidden from one node, and what that cost.

    Hiding a whole track starves nothing, and neither does hiding a report that is late, repeated or has no true place.
    """

    def __init__(self, trial: Trial, name: str) -> None:
        self._trial, self._name, self._node = trial, name, trial.graph.nodes[name]
        self._graph = trial.played_graph
        self._arrived = trial.mask(_caused(trial.received(name)))
        hidden = {other: self._hidden_by(other) for other in self._graph.ancestors(name)}
        self.hidden = {other: positions for other, positions in hidden.items() if len(positions)}
        self.hiders = list(self.hidden)
        self._thinners = [each for each in self.hiders if is_throttle(trial, each)]
        self.keeps_thinners = not self._node.traits.episodes  # Last, in the service as it was meant.

    def measured(self) -> tuple[Harm, Trial | None]:
        """The harm, and the trial whose outputs are right. Below a joiner there is none, and it is counted here."""
        if any(is_joiner(self._graph.nodes[each]) for each in self.hiders):
            return self._never_reported(), None
        if not follows_tracks(self._node):
            return self._against_its_last_event()
        try:
            truth = self._with_memory_restored()
            if self._thinners and keeps_far_fewer(self._alerts_sent(truth), self._alerts_sent(self._trial)):
                self.keeps_thinners = False
                truth = self._with_memory_restored()
        except Unplayable:
            if any(self._graph.nodes[each].traits.replaces for each in self.hiders):
                return Harm(), None  # It reads a detector's records, and the events mean nothing to it.
            raise
        harm = harm_below(self._trial, truth, self._name)
        if not self._alerts_sent(truth) and self._can_never_report():
            truth = self._unsilenced()
            harm = harm_below(self._trial, truth, self._name)
        if harm and detects(self._node) == "gap" and self._only_at_other_checks(harm, truth):
            return Harm(), None
        return harm.with_late_rows(), truth

    def explain(self, position: int) -> str:
        """Who hid how many of this track's events since the last that the node saw."""
        codes = self._trial.feed.tracks.codes
        own = np.flatnonzero(codes[:position] == codes[position])
        unseen = own[own > own[self._arrived[own]].max(initial=-1)]
        counts = {other: int(np.isin(unseen, hidden).sum()) for other, hidden in self.hidden.items()}
        if self._node.traits.timed or not self._arrived[position] or not any(counts.values()):
            return ""
        events = (
            "previous event" if sum(counts.values()) == 1 else counted(sum(counts.values()), "earlier event")
        )
        hiders = " and ".join(repr(other) for other, count in counts.items() if count)
        return f"{hiders} hid this track's {events} from {self._name!r}."

    # Who hid what.

    def _hidden_by(self, other: str) -> np.ndarray:
        trial, node = self._trial, self._graph.nodes[other]
        if not self._may_starve(other, node):
            return np.empty(0, np.int64)
        onward = {self._name, *self._graph.ancestors(self._name)}
        ports = {link.port for user in onward for link in self._graph.upstream[user] if link.node == other}
        sent = trial.mask(
            united(each.cause for each in trial.journal.sent[other].batches if ports & {None, each.port})
        )
        rows = trial.received(other)
        is_hidden = ~sent[rows.positions] & ~self._arrived[rows.positions]
        is_hidden[rows.timers] = False
        if not is_hidden.any():
            return np.empty(0, np.int64)
        if not is_joiner(node):
            codes = self._tracks_of(other)
            gets_through = np.zeros(int(codes.max()) + 2, bool)
            gets_through[codes[self._arrived[rows.positions]]] = True
            is_hidden &= gets_through[codes] & ((codes >= 0) | (codes < 0).all())
        hidden = rows.positions[is_hidden]
        return hidden[~self._is_unsound[hidden]] if len(hidden) else hidden

    def _tracks_of(self, other: str) -> np.ndarray:
        """The track of each event that reached a node. It is the feed's, unless a node above has set another."""
        trial, rows = self._trial, self._trial.received(other)
        above = (self._graph.nodes[each].traits for each in self._graph.ancestors(other))
        is_as_given = not any(
            overlap(each.writes, ["TRACK_ID"], trial.timeline.definitions) for each in above
        )
        return (
            trial.feed.tracks.codes[rows.positions]
            if is_as_given or not rows.tracks.names
            else rows.tracks.codes
        )

    def _may_starve(self, other: str, node: Node) -> bool:
        traits, reads = node.traits, self._node.traits.reads
        if not traits.hides or traits.is_input or "TIME_START" in traits.needs_tags:
            return False  # The last drops only what is no later than a track's last report.
        if traits.conditions and traits.reads and all(map(is_about_quality, traits.reads)):
            return False
        if traits.thins and not follows_tracks(self._node) and not self._node.traits.opaque:
            return False  # A speed over a longer step is still true.
        if traits.opaque:
            return _keeps_fields(self._trial, other, self._node)
        if traits.replaces:  # A detector below a detector is meant to watch the records.
            return not self._node.traits.episodes
        # One that works something out from a track's steps has no result for the first, and that hides nothing.
        is_calculating = traits.writes and not traits.thins
        return not is_calculating and not (traits.writes and overlap(traits.writes, reads))

    @cached_property
    def _is_unsound(self) -> np.ndarray:
        faults = (each for each in get_args(FeedFault) if each != "shared id")
        return self._trial.mask(faulty_positions(self._trial, *faults))

    # The experiments.

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._arrived | self._trial.mask(united(self.hidden.values())))

    @cached_property
    def _bypass(self) -> tuple[Edit, ...]:
        """The edits after which the node sees all that it should."""
        return Add(self._gate, Place("above", self._name)), *map(Remove, self.hiders)

    @cached_property
    def _informed(self) -> Trial:
        """The node alone, seeing all that it should."""
        graph = self._graph
        draft = Draft(Graph(graph.nodes, graph.upstream, {OUTPUT: [Link(self._name)]}))
        draft.put(draft.add(self._gate), Place("above", self._name))
        for other in self.hiders:
            draft.take_out(other)
        try:
            return self._trial.of(draft.finished())
        except (
            Unplayable
        ):  # The way down needs fields that a hider makes, so go by what the first of them received.
            return self._below(graph.upstream[self.hiders[0]])

    def _below(self, links: Sequence[Link], is_open: np.ndarray | None = None) -> Trial:
        draft = Draft(self._graph)
        draft.outputs = {OUTPUT: [Link(self._name)]}
        draft.upstream[self._name] = [
            Link(draft.add(self._gate if is_open is None else Gate(is_open), links))
        ]
        return self._trial.of(draft.finished())

    def _with_memory_restored(self) -> Trial:
        """The service as it was meant: the node knows every track, and the hiders only choose among its results."""
        trial, name, node = self._trial, self._name, self._node
        thinners = self._thinners
        edits = thinning_last(trial, name, thinners) if self.keeps_thinners else tuple(map(Remove, thinners))
        if thinners == self.hiders:
            return trial.after(*edits)
        if node.traits.episodes:
            base = trial.after(*edits)
            record = _chosen(
                self._informed.sent(name), base.mask(_caused(base.received(name))), node.traits.episodes
            )
            stand_in: Node = Recorded(node, record, name=name)
        else:
            sent = self._informed.journal.sent[name].batches
            by_port = ([each for each in sent if each.port == port] for port in (None, *node.traits.ports))
            answers = [each.through(own[0].port) for own in by_port for each in by_definition(own)]
            stand_in = Informed(node, answers, name=name)
        graph = edited(trial.graph, edits)
        return trial.of(Graph({**graph.nodes, name: stand_in}, graph.upstream, graph.outputs))

    def _alerts_sent(self, trial: Trial) -> int:
        """How many of the node's alerts get to an output."""
        is_alert = trial.mask(alert_rows(trial, self._name, self._node).positions)
        return sum(
            int(is_alert[trial.output(each).positions].sum()) for each in outputs_fed(self._graph, self._name)
        )

    def _only_at_other_checks(self, harm: Harm, truth: Trial) -> bool:
        """Whether the same silences are reported, each within a gap's length of its time."""
        gap, trial = duration(self._node.settings["gap"], "gap"), self._trial
        outputs = harm.harmed_outputs
        paired = (
            differences(trial, truth, each, fields_of(trial.output(each)), nearest=gap) for each in outputs
        )
        return all(np.isin(part.numbers, part.rows.timers).all() for part in harm.parts) and not any(paired)

    def _against_its_last_event(self) -> tuple[Harm, Trial | None]:
        """The harm to a node of which only the replays can tell that it compares an event with the track's last.

        One that counts or thins what it is shown also differs on events that follow no hidden one, and is not starved.
        """
        trial, name = self._trial, self._name
        truth = trial.after(*self._bypass, Add(Gate(self._arrived), Place("below", name)))
        before = previous_rows(trial.feed.tracks)
        follows_a_hidden_one = (before >= 0) & ~self._arrived[before]
        if self._node.traits.opaque:
            wrong = Differences(name, trial.sent(name), truth.sent(name)).positions
            wrong = wrong[self._arrived[wrong]]
            if follows_a_hidden_one[wrong].sum() < _NEARLY_ALL * len(wrong):
                return Harm(), None
        harm = harm_between(trial, truth, outputs_fed(self._graph, name))
        return harm.only(lambda part: follows_a_hidden_one[part.positions]), truth

    def _can_never_report(self) -> bool:
        """Whether a test of the same thing above hides every event on which the node has something to say."""
        nodes, node = self._graph.nodes, self._node
        if not any(rules_out(nodes[each], node) for each in self._graph.ancestors(self._name)):
            return False
        rows = alert_rows(self._informed, self._name, node)
        alerts = rows.positions[is_beginning(rows, node)] if node.traits.episodes else rows.positions
        return bool(len(alerts)) and not self._arrived[alerts].any()

    def _unsilenced(self) -> Trial:
        """A filter that does nothing but silence a detector was not meant to choose its tracks either."""
        is_only_in_the_way = self._node.traits.episodes and all(
            only_rules_out(self._graph.nodes[each], self._node) for each in self.hiders
        )
        return self._trial.after(*(map(Remove, self.hiders) if is_only_in_the_way else self._bypass))

    def _never_reported(self) -> Harm:
        """The true crossings of the side that brings the locations, after which the node reports nothing in time."""
        trial, name, node = self._trial, self._name, self._node
        joiner = next(each for each in reversed(self.hiders) if is_joiner(self._graph.nodes[each]))
        side = _side_with_the_locations(trial.received(joiner), trial.received(name))
        if side is None:
            return Harm()
        informed = self._below(self._graph.upstream[joiner], trial.mask(side.cause) & ~self._is_unsound)
        true, got = alert_rows(informed, name, node), alert_rows(trial, name, node)
        both = pd.DataFrame(
            {
                "position": np.r_[true.positions, got.positions],
                "track": np.concatenate([each.track_ids(np.arange(len(each))) for each in (true, got)]),
                "is_true": np.arange(len(true) + len(got)) < len(true),
            }
        ).sort_values("position", kind="stable")
        is_lost = both["is_true"] & both.groupby("track", dropna=False)["is_true"].shift(-1, fill_value=True)
        return Harm.at(
            trial.feed, both["position"][is_lost].to_numpy(), alert_noun(node), "[is|are] lost", "lost"
        )


def _caused(rows: Rows) -> np.ndarray:
    """The positions of the rows that an event caused."""
    return np.delete(rows.positions, rows.timers)


def _keeps_fields(trial: Trial, name: str, reader: Node) -> bool:
    """Whether the replay shows a user's processor to pass on unchanged all that another node reads."""
    received, sent = trial.received(name).batches, trial.sent(name).batches
    if len(received) != 1:
        return False
    (given,) = received
    for batch in sent:
        sample = batch.take(np.arange(0, len(batch), len(batch) // 1000 + 1))
        source = given.take(given.cause.searchsorted(sample.cause).clip(max=len(given) - 1))
        for read in {*reader.traits.reads, *reader.traits.needs_tags}:
            ours, theirs = (
                each.definition.tags.get(read) or each.definition.find(read) for each in (source, sample)
            )
            if theirs is not None and (ours is None or to_python(source[ours]) != to_python(sample[theirs])):
                return False
    return True


def _side_with_the_locations(sides: Rows, joined: Rows) -> Batch | None:
    samples = {
        id(shape)
        for batch in joined.batches
        if "GEOMETRY" in batch.definition.tags
        for shape in batch[batch.definition.tags["GEOMETRY"]][:100]
        if shape is not None
    }
    located = (each for each in sides.batches if {"TRACK_ID", "GEOMETRY"} <= each.definition.tags.keys())
    return next(
        (each for each in located if samples.intersection(map(id, each[each.definition.tags["GEOMETRY"]]))),
        None,
    )


def _chosen(record: Rows, is_chosen: np.ndarray, episodes: Episodes) -> Rows:
    """A detector's true records, for a service that asks only about some events.

    An episode begins with the first of its records that is asked about, and having begun it ends.
    """
    if not len(record):
        return record
    phase = record.gather(lambda batch: np.asarray(batch[episodes.field], dtype=object))
    is_end, is_timer = phase == episodes.ends, np.isin(np.arange(len(record)), record.timers)
    order = record.tracks.grouped().rows
    is_new = np.r_[True, is_end[order][:-1] | (np.diff(record.tracks.codes[order]) != 0)]
    episode = np.empty(len(record), np.intp)
    episode[order] = is_new.cumsum(dtype=np.intp) - 1
    is_whole = is_end & (np.bincount(episode)[episode] == 1)
    is_kept = np.where(is_timer, ~is_end, is_chosen[record.positions]) & (~is_end | is_whole)
    is_first = np.zeros(len(record), bool)
    is_first[np.flatnonzero(is_kept)[np.unique(episode[is_kept], return_index=True)[1]]] = True
    is_kept |= is_end & np.isin(episode, episode[is_kept])
    kept, batches = np.flatnonzero(is_kept), []
    for places, batch in record.take(kept):
        column = batch[episodes.field].copy()
        column[(is_first & ~is_end)[kept[places]]] = episodes.begins
        batches.append(replace(batch.derive(batch.definition, {episodes.field: column}), path=(places,)))
    return Rows(batches, timers=np.flatnonzero(is_timer[kept]))
