"""Reading an experiment: the rows in which two trials differ, and which of them are a node's alerts."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..expressions.conditions import Condition
from ..model.batch import Batch
from ..processors.filter import Filter
from ..runners.rows import Rows
from ..service.chain import OUTPUT
from ..service.graph import Link
from ..service.node import Node
from .differences import Differences
from .edits import Add, Draft, Place
from .harm import Harm, Part, Terms
from .positions import united
from .stand_ins import Gate
from .trial import Trial
from .wiring import follows_tracks, is_joiner, is_thinner, outputs_fed, tag_field


def differences(
    trial: Trial, other: Trial, output: str, ignoring: Collection[str] = (), nearest: int = 0
) -> Differences:
    """How one output differs. Fields that one side lacks, or that come from the clock or a setting, don't."""
    ours, theirs = trial.output(output), other.output(output)
    links = trial.outputs.get(output, ())
    skipped = {*ignoring, *_harmless_fields(trial, links), *(fields_of(ours) ^ fields_of(theirs))}
    return Differences(output, ours, theirs, ignoring=skipped, nearest=nearest or False)


def harm_between(
    trial: Trial, right: Trial, outputs: Iterable[str] | None = None, ignoring: Collection[str] = ()
) -> Harm:
    """What a service's outputs get wrong, if those of another trial are right."""
    names = trial.outputs if outputs is None else outputs
    return Harm.of((differences(trial, right, name, ignoring) for name in names), trial.feed)


def harm_below(trial: Trial, right: Trial, name: str, outputs: Iterable[str] | None = None) -> Harm:
    """The part of that harm which is a node's doing, in the words for what the node reports.

    Where the node's own alerts are the same in both trials there is none, whatever other nodes make of the change.
    """
    node, graph = trial.graph.nodes[name], trial.played_graph
    alerts = [alert_rows(each, name, node) for each in (trial, right)]
    wrong = Differences(name, *alerts, ignoring=_fields_but(alerts, _alert_field(node)))
    if not wrong:
        return Harm()
    others = {
        tag_field(each) for other, each in graph.nodes.items() if other != name and follows_tracks(each)
    }
    harm = harm_between(
        trial, right, outputs or outputs_fed(graph, name), {*filter(None, others)} - {tag_field(node)}
    )
    is_wrong_here = trial.mask(wrong.positions)
    at_the_alerts = harm.only(lambda part: is_wrong_here[part.positions])
    if node.traits.replaces:
        return in_terms_of(node, without_progress(at_the_alerts, node), right, alerts[1])
    return in_terms_of(node, at_the_alerts, right, alerts[1]) if at_the_alerts else harm


def in_terms_of(node: Node, harm: Harm, right: Trial, alerts: Rows) -> Harm:
    """Call the rows exits, enters or alerts. `alerts` are the node's in the right trial."""
    outputs = harm.harmed_outputs
    sizes = [int(np.isin(right.output(each).recorded, alerts.recorded).sum()) for each in outputs]
    is_named = all(tag_field(node) in part.wrong_fields() for part in harm.parts if part.kind == "blank")
    phrases = {"blank": "[loses its|lose their] name"} if is_named else {}
    return harm.called(Terms(alert_noun(node), phrases, sizes[0] if len(sizes) == 1 else 0))  # type: ignore[arg-type]


def alert_noun(node: Node) -> str:
    if node.traits.episodes:
        return f"{node.traits.episodes.noun} alert"
    operators = {query.operator.name for query in node.traits.enters_and_exits}
    if operators:
        return operators.pop() if len(operators) == 1 else "crossing"
    return "join" if is_joiner(node) else "output event"


def is_alert(node: Node, batch: Batch) -> np.ndarray:
    """Which rows of those that a node sent say that something happened. The others only pass an event on."""
    if episodes := node.traits.episodes:
        return np.asarray(pd.Series(batch[episodes.field]).isin([episodes.begins, episodes.ends]), bool)
    if field := tag_field(node):
        return np.asarray(pd.notna(batch[batch.definition.resolve(field)]))
    return np.full(len(batch), batch.port is None or batch.port != node.settings.get("otherwise"))


def is_beginning(records: Rows, node: Node) -> np.ndarray:
    """Which of a detector's records say that something began."""
    episodes = node.traits.episodes
    assert episodes is not None
    return records.gather(lambda batch: np.asarray(batch[episodes.field]) == episodes.begins).astype(bool)


def alert_rows(trial: Trial, name: str, node: Node) -> Rows:
    """A node's record: the alerts among what it sent."""

    def work() -> Rows:
        stream = trial.journal.sent[name]
        batches = [batch.take(is_alert(node, batch)) for batch in stream.batches]
        numbers = np.sort(np.concatenate([np.empty(0, np.intp), *(batch.path[0] for batch in batches)]))
        timers = np.flatnonzero(np.isin(numbers, stream.timers))
        return Rows(batches, timers=timers, recorded=trial.timeline.recorded)

    return trial.once(("alerts", name), work)


def passing(trial: Trial, name: str, condition: Condition) -> np.ndarray:
    """The positions of the events that reach a node and meet a condition."""
    draft = Draft(trial.played_graph)
    draft.outputs = {OUTPUT: [Link(draft.add(Filter(condition), draft.upstream[name]))]}
    return trial.of(draft.finished()).output(OUTPUT).positions


def carried(trial: Trial, link: Link) -> np.ndarray:
    """The positions of what went along a link."""
    batches = trial.timeline.feeds if link.node is None else trial.journal.sent[link.node].batches
    return united(batch.cause for batch in batches if link.port in (None, batch.port))


def thins_tracks(trial: Trial, name: str) -> bool:
    """Whether a node dropped events for what came before them, and not for what they say."""
    traits, received = trial.graph.nodes[name].traits, trial.received(name).positions
    if not (traits.hides and traits.stateful) or traits.conditions or traits.replaces:
        return False
    is_dropped = trial.mask(received) & ~trial.mask(trial.sent(name).positions)
    if not traits.opaque or not is_dropped.any():
        return bool(is_dropped.any())
    # A user's filter would drop the same events again if they came alone.
    alone = trial.once(("alone", name), lambda: trial.after(Add(Gate(is_dropped), Place("above", name))))
    return len(alone.sent(name)) > 0


def is_throttle(trial: Trial, name: str) -> bool:
    """Whether a node only thins tracks out. Of a user's processor, the replays tell."""
    node = trial.graph.nodes[name]
    if not node.traits.opaque or not trial.reached(name):
        return is_thinner(node)
    return fields_of(trial.sent(name)) == fields_of(trial.received(name)) and thins_tracks(trial, name)


def _alert_field(node: Node) -> str | None:
    return node.traits.episodes.field if node.traits.episodes else tag_field(node)


def _fields_but(sides: Iterable[Rows], kept: str | None) -> set[str]:
    return {field for field in fields_of(*sides) if kept is None or field.casefold() != kept.casefold()}


def without_progress(harm: Harm, node: Node) -> Harm:
    """Leave out a detector's records that only say that something goes on."""
    episodes = node.traits.episodes

    def matters(part: Part) -> np.ndarray | bool:
        if episodes is None or part.kind not in ("lost", "false"):
            return True
        if not all(episodes.field in batch.definition.fields for batch in part.rows.batches):
            return True
        return part.rows.gather(lambda batch: is_alert(node, batch))[part.numbers]

    def by_phase(part: Part) -> list[Part]:
        """An alert in place of another record is false, and a record in place of an alert loses it."""
        if episodes is None or part.kind != "changed" or episodes.field not in part.wrong_fields():
            return [part]
        alerts = part.rows.gather(lambda batch: is_alert(node, batch))[part.numbers]
        return [
            part._replace(kind="false", numbers=part.numbers[alerts]),
            part._replace(kind="lost", numbers=part.numbers[~alerts]),
        ]

    return harm.only(matters).regrouped(by_phase)


def _harmless_fields(trial: Trial, links: Collection[Link]) -> set[str]:
    graph = trial.played_graph
    return {*graph.clock_fields(list(links)), *graph.setting_fields(list(links))}


def fields_of(*sides: Rows) -> set[str]:
    return {field for side in sides for batch in side.batches for field in batch.definition.fields}
