"""A GeoTagger's field names several fences, as in "A,B", and is then looked up or compared as if it were one name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...expressions.conditions import Condition, leaves, sql_of, where
from ...expressions.operands import locate
from ...expressions.tree import Call, Literal, Name, walk
from ...model.batch import Batch
from ...model.columns import to_python
from ...model.keys import encode
from ...processors.field_splitter import FieldSplitter
from ...processors.shared.enrichment import NO_MATCH
from ...service.node import Node
from ..dependence import origins
from ..edits import Add, Change, Place, reworded
from ..experiments import harm_between
from ..fault import Candidate, Fault
from ..harm import Harm
from ..positions import united
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import outputs_fed, tag_field

_TEXT = r"'(?:[^']|'')*'"


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    for field, wanted in _uses(node):
        places = (locate(field, each) for each in trial.definitions(*trial.graph.upstream[name]))
        own = next((place[0] for place in places if place), field)
        for writer, _ in origins(trial.graph, name, own):
            tagger = None if writer is None else trial.graph.nodes[writer]
            if (
                tagger is None
                or not tag_field(tagger)
                or tagger.settings["format"].strip().casefold() == "group"
            ):
                continue
            trial.require_events(name)
            found = [_several(batch, own, tagger, wanted) for batch in trial.received(name).batches]
            positions = united(positions for positions, _ in found)
            if wanted is None and not node.traits.expects:  # The table may have a row for the pair.
                positions = positions[trial.mask(trial.counted(name, NO_MATCH))[positions]]
            if len(positions):
                example = next(tag for _, tag in found if tag is not None)
                fault = _as_key if wanted is None else _compared
                if found_fault := fault(
                    trial, name, _Tag(str(writer), field, positions, f"one is {example!r}")
                ):
                    return found_fault
    return None


class _Tag(NamedTuple):
    tagger: str
    field: str
    positions: np.ndarray  # Where it names several fences.
    example: str


def _as_key(trial: Trial, name: str, tag: _Tag) -> Fault:
    """No experiment tells which fence's row was meant, so the harm is counted at the node."""
    missed = len(trial.counted(name, NO_MATCH))
    return Fault(
        f"{tag.tagger!r} names several fences in {tag.field!r}, and {name!r} takes them for one key.",
        Harm.at(trial.feed, tag.positions, "event", "[matches|match] no key"),
        "Decide which fence counts, or use fences that do not overlap.",
        tag.example,
        candidates=[_splitting(trial, tag)],
        caveat="such an event is then sent once for each of its fences",
        is_better=lambda fixed: not missed or len(fixed.counted(name, NO_MATCH)) < missed,
    )


def _compared(trial: Trial, name: str, tag: _Tag) -> Fault | None:
    """The right test asks whether any of the names is one of those wanted, and passes an event once."""
    node = trial.graph.nodes[name]
    edit = reworded(name, node, lambda leaf: _any_name(leaf, tag.field))
    cause = f"{tag.tagger!r} names several fences in {tag.field!r}, and {name!r} compares them with one name."
    advice = "Test whether the field holds the name, with LIKE."
    if not edit.settings:
        return Fault(
            cause, Harm.at(trial.feed, tag.positions, "event", "[equals|equal] no name"), advice, tag.example
        )
    truth = trial.after(edit)
    harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name))
    return Fault(cause, harm, advice, tag.example, candidates=[[edit]], truth=truth) if harm else None


def _any_name(leaf: Condition, field: str) -> Condition:
    """The SQL with each `field = 'A'` and `field IN ('A', 'B')` made to hold for any name of a delimited tag."""
    if (sql := sql_of(leaf)) is None:
        return leaf
    subject = rf"(?<![\w.'\"])(?:{re.escape(field)}|\"{re.escape(field)}\")"

    def matching(found: re.Match[str]) -> str:
        names = (re.sub(r"[][.^$*+?(){}|\\]", r"\\\g<0>", text[1:-1]) for text in re.findall(_TEXT, found[0]))
        return f"{sql_name(field)} MATCHES '(.*,)?({'|'.join(names)})(,.*)?'"

    test = rf"{subject}\s*(?:=\s*{_TEXT}|IN\s*\((?:\s*{_TEXT}\s*,?)+\))"
    text = re.sub(test, matching, sql.text, flags=re.IGNORECASE)
    return leaf if text == sql.text else where(text)


def _splitting(trial: Trial, tag: _Tag) -> Candidate:
    splitter = FieldSplitter(trial.graph.nodes[tag.tagger].settings["field"])
    return [Change(tag.tagger, format="list"), Add(splitter, Place("below", tag.tagger))]


def _uses(node: Node) -> Iterator[tuple[str, set[str] | None]]:
    """The fields that it looks up, with None, and those that it compares for equality, with the texts."""
    traits = node.traits
    if not traits.opaque and traits.key is not None:
        for field in [traits.key] if isinstance(traits.key, str) else traits.key.values():
            yield field, None
    trees = (
        sql.tree for condition in traits.conditions for leaf in leaves(condition) if (sql := sql_of(leaf))
    )
    for part in (part for tree in trees for part in walk(tree)):
        if isinstance(part, Call) and part.function in ("=", "in"):
            texts = {each.value for each in part.arguments if isinstance(each, Literal)}
            yield from ((each.text, texts) for each in part.arguments if isinstance(each, Name) and texts)


def _several(batch: Batch, field: str, tagger: Node, wanted: set[str] | None) -> tuple[np.ndarray, object]:
    """The positions of the tags that name several fences, one of them `wanted`, and the first such tag."""
    if field not in batch.definition.fields:
        return batch.cause[:0], None
    # A fence's own name may hold a comma.
    names = {
        each
        for index in tagger.traits.queries[0].indexes()
        for each in (index.full_names if tagger.settings["include_category"] else index.names)
    }
    codes, _ = encode(batch[field])
    rows = np.flatnonzero(codes >= 0)
    tags = to_python(batch.values(field, rows[np.unique(codes[rows], return_index=True)[1]]))

    def is_missed(tag: object) -> bool:
        text = ",".join(tag) if isinstance(tag, list) else str(tag)
        if text in names or "," not in text:
            return False
        return wanted is None or (text not in wanted and any(f",{each}," in f",{text}," for each in wanted))

    missed = np.array([*map(is_missed, tags), False], bool)
    return batch.cause[missed[codes]], tags[missed.argmax()] if missed.any() else None
