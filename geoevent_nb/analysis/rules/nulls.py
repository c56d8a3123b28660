"""Nulls: follow those that nodes counted, or that make a condition unknown, to what they change."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import and_

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, sql_of, where
from ...expressions.operands import locate
from ...expressions.tree import Call, Tree
from ...model.batch import Batch
from ...model.errors import counted, listed
from ...processors.filter import Filter
from ...processors.message_formatter import LEFT_BLANK
from ...runners.rows import Rows, previous_rows
from ...service.node import Node
from ..dependence import origins
from ..edits import Add, Change, Place, as_setting
from ..experiments import harm_below, harm_between, is_alert, passing
from ..fault import Candidate, Fault
from ..harm import Harm, Part, Terms
from ..positions import united
from ..reordering import sql_name, terms
from ..trial import Trial, Unplayable
from ..wiring import has_lasting_incidents, is_filter, is_lookup, is_mapper, is_table, outputs_fed, tag_field


def in_condition(trial: Trial, name: str, node: Node) -> Fault | None:
    """A null ends an incident that goes on, keeps open one that is over, or fails a filter that only excludes."""
    if is_filter(node):
        return _excluded_with_the_rest(trial, name, node)
    if not has_lasting_incidents(node):
        return None
    trial.require_events(name)
    opening, *closing = node.traits.conditions
    if node.traits.enters_and_exits:
        return None
    nulls = {field: _nulls(trial.received(name), field) for field in (closing or [opening])[0].fields()}
    # A GeoTagger's null is an answer: the event is in no fence. Any other says that nothing is known.
    fields = [
        field
        for field, at in nulls.items()
        if len(at) and bool(_taggers(trial, name, field)) == bool(closing)
    ]
    if not fields:
        return None
    close = None if closing else _opposite(opening)
    edit, is_null = Change(name, close=close), trial.mask(united(nulls[field] for field in fields))
    truth = trial.after(edit)
    if not _at_a_null(trial, truth, name, is_null, ended=not closing) or not (
        harm := harm_below(trial, truth, name)
    ):
        return None
    cause = (
        f"{listed(fields)} is null outside the fences, which makes the closing condition of {name!r} unknown, not true."
        if closing
        else f"With no closing condition, {name!r} ends an incident at each event whose {listed(fields)} is null."
    )
    return Fault(
        cause, harm, "Say in the closing condition what a null means.", candidates=[[edit]], truth=truth
    )


def _excluded_with_the_rest(trial: Trial, name: str, node: Node) -> Fault | None:
    """`owner <> 'x'` is not true of an event whose lookup found no row."""
    parts = terms(node.traits.conditions[0])
    for part in parts:
        sql = sql_of(part)
        if sql is None or not _only_excludes(sql.tree) or len(sql.fields) != 1:
            continue
        (field,) = sql.fields
        writers = [each for each, _ in origins(trial.graph, name, field) if each is not None]
        if not (lookups := [each for each in writers if is_lookup(trial.graph.nodes[each])]):
            continue
        trial.require_events(name)
        if not len(_nulls(trial.received(name), field)):
            continue
        others = [each for each in parts if each is not part]
        lost = passing(trial, name, reduce(and_, others, where(f"{sql_name(field)} IS NULL")))
        if len(lost):
            return Fault(
                f"{lookups[0]!r} leaves {field!r} null, and {part.describe()} is then unknown, not true.",
                Harm.at(trial.feed, lost, "event", "[is|are] dropped by a condition on a null"),
                f"If they should pass, add OR {sql_name(field)} IS NULL to that test.",
                severity="in the feed",
            )
    return None


def _only_excludes(tree: Tree) -> bool:
    match tree:
        case Call("<>") | Call("not", (Call("=" | "in" | "like"),)):
            return True
    return False


def _at_a_null(trial: Trial, truth: Trial, name: str, is_null: np.ndarray, *, ended: bool) -> bool:
    """Whether an incident went on past a null in one trial and not the other. One that `ended` must start again."""
    node = trial.graph.nodes[name]
    cut, whole = (trial, truth) if ended else (truth, trial)
    alerts, progress = (
        each.sent(name).positions[
            each.sent(name).gather(lambda batch: is_alert(node, batch)).astype(bool) == wanted
        ]
        for each, wanted in ((cut, True), (whole, False))
    )
    differing = alerts[trial.mask(progress)[alerts]]
    return bool(is_null[differing].any() and (not ended or not is_null[differing].all()))


def _opposite(condition: Condition) -> Condition | str:
    return as_setting(where(f"NOT ({condition.describe()})") if sql_of(condition) else ~condition)


def in_key(trial: Trial, name: str, node: Node) -> Fault | None:
    """A node above made null the field that this one tells tracks or rows apart by."""
    if node.traits.opaque or not (node.traits.key or "TRACK_ID" in node.traits.needs_tags):
        return None
    makers = [each for each in trial.graph.ancestors(name) if _converts(trial.graph.nodes[each])]
    if not makers:
        return None
    trial.require_events(name)
    rows = trial.received(name)
    keyless = rows.gather(lambda batch: _is_null(batch, node.traits.key_field(batch.definition))).astype(bool)
    for maker, field in ((each, field) for each in makers for field in trial.graph.nodes[each].traits.writes):
        made = _made(trial, maker, field)
        positions = made[trial.mask(rows.positions[keyless])[made]]
        if len(positions) and (fault := _null_key(trial, name, maker, field, positions)):
            return fault
    return None


def _null_key(trial: Trial, name: str, maker: str, field: str, positions: np.ndarray) -> Fault | None:
    cause = f"{maker!r} makes {field!r} null on {counted(len(positions), 'event')}, and {name!r} needs it as a key."
    advice = f"Give {field!r} a type that holds every value, such as String."
    for edits in _untyped(trial, maker, field):
        try:
            truth = trial.after(*edits)
        except Unplayable:
            continue
        harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name))
        is_keyless = trial.mask(positions)
        harm = harm.only(lambda part: part.kind in ("lost", "false") or is_keyless[part.positions])  # noqa: B023
        return Fault(cause, harm, advice, candidates=[edits], truth=truth, culprits=[maker]) if harm else None
    return Fault(
        cause, Harm.at(trial.feed, positions, "event", "[has|have] no key"), advice, culprits=[maker]
    )


def _untyped(trial: Trial, maker: str, field: str) -> Iterator[Candidate]:
    settings = trial.graph.nodes[maker].settings
    if field in (settings.get("types") or {}):
        yield [Change(maker, types={**settings["types"], field: "String"})]
    elif settings.get("type"):
        yield [Change(maker, type="String")]


def in_message(trial: Trial, name: str, node: Node) -> Fault | None:
    """A message goes out with a blank where a null was put in."""
    if not trial.reached(name) or not len(blanks := trial.counted(name, LEFT_BLANK)):
        return None
    nulls = {field: _nulls(trial.received(name), field) for field in node.traits.reads}
    fields = [field for field, positions in nulls.items() if len(positions)]
    harm = _sent_on(trial, name, blanks, Terms("message", {"blank": "[has|have] a blank"}))
    if not harm or not fields:
        return None
    taggers = [each for field in fields for each in _taggers(trial, name, field)]
    if not taggers:
        cause = f"{name!r} fills in {listed(fields, 3)}, which is null on those events."
        return Fault(
            cause, harm, "Give it a default above that node, or leave it out.", severity="in the feed"
        )
    return Fault(
        f"{name!r} fills in {listed(fields, 3)}, and {taggers[0]!r} names no fence on those events.",
        harm,
        "Send only the events that have a name, or name the fence that a track left with a GeoTagger for exit.",
        culprits=taggers[:1],
    )


def in_output(trial: Trial, name: str, node: Node) -> Fault | None:
    """A value that a node could not convert or work out is stored or sent as null, or makes a filter drop its event."""
    if not trial.reached(name) or not (_converts(node) or is_table(node)):
        return None
    if is_table(node):
        return _erased_locations(trial, name, node)
    made = {field: positions for field in node.traits.writes if len(positions := _made(trial, name, field))}
    if not made:
        return None
    positions, graph = united(made.values()), trial.played_graph
    kept = [
        output
        for output in outputs_fed(graph, name)
        if any(len(np.intersect1d(_nulls(trial.output(output), field), made[field])) for field in made)
    ]
    harm = _sent_on(trial, name, positions, Terms(phrases={"blank": f"[has|have] no {listed(made, 2)}"}))
    unknown = [
        positions[trial.mask(at)[positions]]
        for other in graph.nodes
        if name in graph.ancestors(other)
        for outcome, at in trial.outcomes(other).items()
        if outcome.reason == "condition unknown"
    ]
    harm = harm.only(lambda part: part.output in kept) or Harm.at(
        trial.feed, united(unknown), "event", "[is|are] dropped by a condition on a null"
    )
    if not harm:
        return None
    return Fault(
        f"{name!r} could not make {listed(made, 3)} from the values that those events have.",
        harm,
        "Check the field's type, and the values that do not fit it.",
        severity="wrong results" if len(positions) == len(trial.received(name)) else None,
    )


def _erased_locations(trial: Trial, name: str, node: Node) -> Fault | None:
    """An event's nulls overwrite what a table has stored."""
    rows = trial.received(name)
    is_null = rows.gather(lambda batch: _is_null(batch, batch.definition.tags.get("GEOMETRY"))).astype(bool)
    is_null[rows.timers] = False
    if not is_null.any():
        return None
    previous = previous_rows(rows.keys(node.traits.key_field))
    erasing = rows.positions[is_null & (previous >= 0) & ~is_null[previous]]
    if not len(erasing):
        return None
    guard = Add(Filter("GEOMETRY IS NOT NULL"), Place("above", name))
    return Fault(
        f"{name!r} writes an event's nulls over the stored values, so the feature leaves the map.",
        Harm.at(trial.feed, erasing, "event", "with no geometry [erases|erase] a stored location"),
        "Keep the events with no geometry from this node.",
        candidates=[[guard]],
        caveat="their other values are then not stored either",
        is_better=lambda fixed: fixed.reached(name),
        culprits=[],
    )


def _converts(node: Node) -> bool:
    """It works out values that should not be null unless what they come from is."""
    return is_mapper(node) or "expression" in node.settings


def _made(trial: Trial, name: str, field: str) -> np.ndarray:
    """The positions at which a node counted a null, and sent one in this field although it had values to go by."""
    nulls = [at for outcome, at in trial.outcomes(name).items() if outcome.kind == "null"]
    if not nulls:
        return np.empty(0, np.int64)
    node, is_made = trial.graph.nodes[name], trial.mask(united(nulls))
    sources = [(node.settings["mapping"] or {}).get(field, field)] if is_mapper(node) else node.traits.reads
    for source in filter(None, sources):
        is_made[_nulls(trial.received(name), source)] = False
    positions = _nulls(trial.sent(name), field)
    return positions[is_made[positions]] if all(sources) else positions[:0]


def _taggers(trial: Trial, name: str, field: str) -> list[str]:
    """The GeoTaggers whose tag a field is. A detector that keeps fields may stand between."""
    above = [each for each in trial.graph.ancestors(name) if tag_field(trial.graph.nodes[each])]
    writers = {writer for writer, _ in origins(trial.graph, name, field)}
    return [each for each in above if each in writers]


def _sent_on(trial: Trial, name: str, positions: np.ndarray, words: Terms) -> Harm:
    """The rows of a node's outputs that these positions caused, as blank ones."""
    is_among = trial.mask(positions)
    outputs = {each: trial.output(each) for each in outputs_fed(trial.played_graph, name)}
    parts = [
        Part(each, "blank", rows, np.flatnonzero(is_among[rows.positions])) for each, rows in outputs.items()
    ]
    harm = Harm(parts, words, trial.feed)
    return harm.of_total(sum(len(outputs[each]) for each in harm.harmed_outputs))


def _nulls(rows: Rows, field: str) -> np.ndarray:
    """The positions at which a field or a tag is null."""
    places = (locate(field, batch.definition) for batch in rows.batches)
    return united(
        batch.cause[_is_null(batch, place and place[0])]
        for batch, place in zip(rows.batches, places, strict=True)
    )


def _is_null(batch: Batch, field: str | None) -> np.ndarray:
    return np.asarray(pd.isna(batch[field])) if field else np.zeros(len(batch), bool)
