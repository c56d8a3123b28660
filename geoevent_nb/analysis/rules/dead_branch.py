"""No event passes a condition, and the feed shows why: a value is spelled otherwise, or a field is always null."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, leaves, sql_of, where
from ...expressions.operands import locate
from ...expressions.sql import Sql
from ...expressions.tree import Call, Literal, Name, Tree, walk
from ...expressions.values import Value
from ...model.batch import Batch
from ...model.errors import counted, listed
from ...runners.rows import Rows
from ...service.node import Node
from ..dependence import origins
from ..edits import reworded
from ..experiments import harm_between, passing
from ..fault import Fault
from ..harm import Harm
from ..trial import Trial, Unplayable
from ..wiring import is_filter, is_mapper, outputs_fed, tag_field

# A quoted name, or a text with the `=` before it, if there is one.
_QUOTED = re.compile(r""""[^"]*"|(?P<equals>(?<![<>!])=\s*)?'(?P<text>(?:[^']|'')*)'""")
_WORD = re.compile(r"(?<!\\)[^\W\d_]+")  # Letters, but for the one that a backslash escapes.
_SHOWN, _MOST_PATTERNS = 120, 20


class _Misspelling(NamedTuple):
    words: str  # What comes before the value in the message.
    literal: Literal
    spellings: list[str]  # As the feed has it, the commonest first.
    is_in_a_list: bool


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    conditions = node.traits.conditions
    if not conditions:
        return None
    trial.require_events(name)
    if is_filter(node) and len(trial.sent(name)):
        return None
    dead = [each for condition in conditions if (each := _if_dead(trial, name, condition))]
    if not dead:
        return None
    rows, text = trial.received(name), dead[0].condition.describe()
    subject = text if len(text) <= _SHOWN else "one of its conditions" if conditions[1:] else "its condition"
    cause = f"None of {counted(len(rows), 'event')} meets {subject}."
    example = "; ".join(
        dict.fromkeys(mistake.removesuffix(".") for each in dead for mistake in each.mistakes)
    )
    respelled = {wrong: right for each in dead for wrong, right in each.respelled.items()}
    if not respelled:
        advice = (
            "Check that the field comes under that name, in the definition's type, and can have that value."
        )
        return Fault(
            cause, Harm.at(trial.feed, rows.positions, "event", "[is|are] tested in vain"), advice, example
        )
    edit = reworded(name, node, lambda leaf: respelled.get(leaf.describe(), leaf))
    advice = "Text is compared exactly, so write it as the feed does."
    try:
        truth = trial.after(edit)
    except Unplayable as error:
        return Fault(cause, Harm(), f"{advice} {error}", example)
    harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name))
    return Fault(cause, harm, advice, example, candidates=[[edit]], truth=truth)


class _Dead(NamedTuple):
    condition: Condition
    mistakes: list[str]
    respelled: dict[str, Condition]  # By the SQL that each replaces.


def _if_dead(trial: Trial, name: str, condition: Condition) -> _Dead | None:
    rows, whole = trial.received(name), sql_of(condition)
    if whole and any(whole.test_batch(batch)[0].any() for batch in rows.batches):
        return None
    sqls = [sql for leaf in leaves(condition) if (sql := sql_of(leaf))]
    misspelled = {sql: found for sql in sqls if (found := list(_misspellings(sql, rows)))}
    mistakes = [
        f"{each.words} {each.literal.value!r}: the feed spells it {listed(each.spellings, 3)}."
        for found in misspelled.values()
        for each in found
    ]
    for sql in [each for each in sqls if each not in misspelled]:
        for each, possible in _impossible_values(trial, name, sql):
            mistakes.append(f"{each.words} {each.literal.value!r}: it can be {listed(possible, 3)}.")
            misspelled |= {sql: [*misspelled.get(sql, ()), each]} if each.spellings else {}
    mistakes += filter(None, (_why_null(trial, name, field) for field in _fields_needed(condition)))
    if not mistakes or (not whole and len(passing(trial, name, condition))):
        return None
    respelled = {sql.text.strip(): where(_respelled(sql, found)) for sql, found in misspelled.items()}
    return _Dead(condition, mistakes, respelled)


def _misspellings(sql: Sql, rows: Rows) -> Iterator[_Misspelling]:
    for call in (part for part in walk(sql.tree) if isinstance(part, Call)):
        match call:
            case Call("=" | "<>", (Literal() as literal, subject)):
                literals: tuple[Tree, ...] = (literal,)
            case Call("=" | "<>" | "in", (subject, *_)):
                literals = call.arguments[1:]
            case Call("any", (Literal("="), literal, subject)):
                literals = (literal,)
            case Call("like" | "matches", (Name() as subject, Literal(str()) as pattern, *_)):
                if spelling := _pattern_as_spelled(call.function, pattern.value, _values(subject, rows)):
                    yield _Misspelling(f"{subject.text} never matches", pattern, [spelling], False)
                continue
            case _:
                continue
        texts = [each for each in literals if isinstance(each, Literal) and isinstance(each.value, str)]
        counts = _values(subject, rows) if texts else Counter()
        alike: dict[str, list[str]] = {}
        for value, _ in counts.most_common():
            alike.setdefault(_folded(value), []).append(value)
        for text in texts:
            if text.value not in counts and (spellings := alike.get(_folded(text.value))):
                words = subject.text if isinstance(subject, Name) else "the definition's name"
                yield _Misspelling(f"{words} is never", text, spellings, call.function == "in")


def _impossible_values(trial: Trial, name: str, sql: Sql) -> Iterator[tuple[_Misspelling, list[str]]]:
    """The texts that the node which writes a field never gives it, each with those that it does, the nearest first."""
    for call in walk(sql.tree):
        match call:
            case Call("=" | "in", (Name() as subject, *literals)):
                possible = _possible_values(trial, name, subject.text)
            case _:
                continue
        for each in literals if possible else ():
            if not isinstance(each, Literal) or not isinstance(each.value, str):
                continue
            if not set(each.value.split(",")) <= set(possible) and each.value not in possible:
                bare = each.value.rpartition("/")[2]
                near = [value for value in possible if value.rpartition("/")[2] == bare]
                near = near or get_close_matches(each.value, possible, 1, cutoff=0.8)
                mistake = _Misspelling(f"{subject.text} is never", each, near, call.function == "in")
                yield mistake, list(dict.fromkeys([*near, *possible]))


def _possible_values(trial: Trial, name: str, field: str) -> list[str]:
    """A GeoTagger writes the names of its fences, and a detector its phases. For any other field it is empty."""
    possible: list[object] = []
    for writer, its_name in origins(trial.graph, name, field):
        node = None if writer is None else trial.graph.nodes[writer]
        if node is not None and (episodes := node.traits.episodes) and episodes.field == its_name:
            possible += [episodes.begins, episodes.goes_on, episodes.ends]
        elif node is not None and tag_field(node) == its_name and not node.traits.synced:
            for index in node.traits.queries[0].indexes():
                possible.extend(index.full_names if node.settings["include_category"] else index.names)
        else:
            return []
    return [each for each in possible if isinstance(each, str)]


def _values(subject: Tree, rows: Rows) -> Counter[str]:
    """How often a field holds each text, alone or in a list."""
    counts: Counter[str] = Counter()
    for batch in rows.batches:
        if subject == Call("definition_name"):
            counts[batch.definition.name] += len(batch)
        elif isinstance(subject, Name) and locate(subject.text, batch.definition):
            column = pd.Series(Value(subject, batch.definition).column(batch))
            if column.dtype == object:
                counts.update(value for value in column.explode() if isinstance(value, str))
            else:
                counts.update(column.value_counts().to_dict())
    return Counter({value: count for value, count in counts.items() if isinstance(value, str) and count})


def _pattern_as_spelled(function: str, pattern: str, counts: Counter[str]) -> str | None:
    """A pattern that no value matches, with its words in the case of the first value that then does."""

    def matches_any(candidate: str, values: list[str]) -> bool:
        sql = Sql(f"value {function} {_quoted(candidate)}")
        return bool(sql.test_frame(pd.DataFrame({"value": values}), pd.Timestamp(0)).any())

    def in_the_case_of(value: str) -> str:
        return _WORD.sub(lambda word: (re.search(word[0], value, re.IGNORECASE) or word)[0], pattern)

    values = [value for value, _ in counts.most_common()]
    if not values or matches_any(pattern, values):
        return None
    candidates = [each for each in dict.fromkeys(map(in_the_case_of, values)) if each != pattern]
    return next((each for each in candidates[:_MOST_PATTERNS] if matches_any(each, values)), None)


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _respelled(sql: Sql, misspellings: list[_Misspelling]) -> str:
    """The tree has no places in the text, but both have equal texts in the same order."""
    literals = [part for part in walk(sql.tree) if isinstance(part, Literal) and isinstance(part.value, str)]

    def respell(found: re.Match[str]) -> str:
        value = (found["text"] or "").replace("''", "'")
        at = next((at for at, each in enumerate(literals) if each.value == value), None)
        literal = None if at is None else literals.pop(at)
        wrong = next((each for each in misspellings if each.literal is literal), None)
        if wrong is None:
            return found[0]
        quoted = list(map(_quoted, wrong.spellings))
        if found["equals"] and len(quoted) > 1:
            return f"{'' if found.string[found.start() - 1].isspace() else ' '}IN ({', '.join(quoted)})"
        return (found["equals"] or "") + (", ".join(quoted) if wrong.is_in_a_list else quoted[0])

    return _QUOTED.sub(respell, sql.text)


def _fields_needed(condition: Condition) -> list[str]:
    """The fields that it reads, but for those whose null it asks for or provides for."""
    fields: list[str] = []

    def visit(tree: Tree, is_negated: bool) -> None:
        allow_null = ("coalesce", "exists") if is_negated else ("coalesce", "exists", "is_null")
        if isinstance(tree, Name):
            fields.append(tree.text)
        elif isinstance(tree, Call) and tree.function not in allow_null:
            for argument in tree.arguments:
                visit(argument, is_negated != (tree.function == "not"))

    for leaf in leaves(condition):
        if sql := sql_of(leaf):
            visit(sql.tree, f"NOT ({leaf.describe()})" in condition.describe())
        else:
            fields += leaf.fields()
    return list(dict.fromkeys(fields))


def _why_null(trial: Trial, name: str, field: str) -> str | None:
    """A GeoTagger's or an enricher's null is an answer, and no mistake."""
    if not (own := _if_always_null(trial.received(name).batches, field)):
        return None
    for writer, its_name in origins(trial.graph, name, own):
        node = None if writer is None else trial.graph.nodes[writer]
        if node is None and _if_always_null(trial.timeline.feeds, its_name):
            source = "" if its_name.casefold() == field.casefold() else f" comes from {its_name}, which"
            return f"{field}{source} is null in every event of the feed."
        if node is not None and is_mapper(node):
            return f"{field} is always null, since {writer!r} maps nothing to it."
        for read in node.traits.reads if node is not None and "expression" in node.settings else ():
            if why := _why_null(trial, str(writer), read):
                return f"{field} is worked out from {read}, and {why}"
    return None


def _if_always_null(batches: list[Batch], field: str) -> str | None:
    """The definitions' own name for a field, if no event has a value for it."""
    found = [
        (batch, place[0]) for batch in batches if len(batch) and (place := locate(field, batch.definition))
    ]
    return found[0][1] if found and all(np.all(pd.isna(batch[own])) for batch, own in found) else None
