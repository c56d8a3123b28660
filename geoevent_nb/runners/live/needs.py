"""What a service needs of a feed whose name, fields and types are not known until it comes."""

from __future__ import annotations

from collections.abc import Collection

from ...expressions.conditions import Where, leaves
from ...expressions.reads import DEFINITION_NAME, numbers_read
from ...expressions.sql import Sql
from ...expressions.tree import Call, Name, walk
from ...io.arcgis.layer import LayerError
from ...model.batch import Batch
from ...model.columns import nulls
from ...model.definition import STANDARD_TAGS, Definition
from ...model.errors import GeoEventError, listed, quietly, warn
from ...model.fields import UNKNOWN
from ...model.labels import PLAIN_NAME
from ...service.graph import Graph
from ...service.node import Node
from ...service.traits import ANY


class ServiceNeeds:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        names = (name for node in graph.nodes.values() for name in node.traits.reads)
        others = {*STANDARD_TAGS, ANY, DEFINITION_NAME}
        self._named = [name for name in dict.fromkeys(names) if name not in others]
        parts = (
            part for node in graph.nodes.values() for test in _tests_of(node) for part in walk(test.tree)
        )
        # A null would make EXISTS true.
        self._optional = {
            part.arguments[0] for part in parts if isinstance(part, Call) and part.function == "exists"
        }
        self._completed: dict[Definition, Definition] = {}

    def feed_names(self) -> list[str]:
        """Those that the service's inputs take."""
        inputs = [node.traits for node in self._graph.nodes.values() if node.traits.is_input]
        return list(dict.fromkeys(name for traits in inputs for name in (*traits.expects, *traits.takes)))

    def fallback_name(self, taken: Collection[str]) -> str:
        """For a source with no name: the one that an input is left waiting for, if there is just one."""
        left = [name for name in self.feed_names() if name not in taken]
        return left[0] if len(left) == 1 and not self._takes(PLAIN_NAME) else PLAIN_NAME

    def computed_fields(self) -> set[str]:
        """The feed's fields that some node computes with or compares as numbers, even under another name."""
        return {name for name in self._named if self._is_computed(name)}

    def completed(self, batch: Batch) -> Batch:
        """The batch with a null for each field that a node names and that has not appeared yet."""
        given = batch.definition
        if given not in self._completed:
            self._check_name(given.name)
            self._completed[given] = self._with_missing(given)
        definition = self._completed[given]
        added = {name: nulls(UNKNOWN, len(batch)) for name in definition.fields if name not in given.fields}
        return batch.derive(definition, added) if added else batch

    def _takes(self, name: str) -> bool:
        first = [
            node
            for title, node in self._graph.nodes.items()
            if any(link.node is None for link in self._graph.upstream[title])
        ]
        return not first or any(node.name_after(name) for node in first)

    def _check_name(self, name: str) -> None:
        if not self._takes(name) and (wanted := self.feed_names()):
            warn(
                f"No input takes the feed {name!r}, so its events are dropped. The inputs take {listed(wanted)}. "
                f"Give the source name={wanted[0]!r}."
            )

    def _is_computed(self, field: str) -> bool:
        names: dict[str | None, set[str]] = {None: {field}}
        for title, node in self._graph.nodes.items():
            reaching = set().union(*(names[link.node] for link in self._graph.upstream[title]))
            if not reaching.isdisjoint(_numbers_of(node)):
                return True
            # A mapper or a joiner renames fields. What other nodes write, such as an enricher's, is not the field.
            renames = node.overrides("fields_made_from")
            names[title] = (
                set(node.fields_made_from(reaching)) if renames else reaching - set(node.traits.writes)
            )
        return False

    def _with_missing(self, definition: Definition) -> Definition:
        """Add only the names without which the service refuses the definition. Others may be made on the way."""

        def with_nulls(names: Collection[str]) -> Definition:
            return definition.replaced(fields={**definition.fields, **dict.fromkeys(names, UNKNOWN)})

        missing = [
            name for name in self._named if definition.find(name) is None and Name(name) not in self._optional
        ]
        if not missing or self._fits(definition) or not self._fits(with_nulls(missing)):
            return definition
        for name in list(missing):
            rest = [other for other in missing if other != name]
            missing = rest if self._fits(with_nulls(rest)) else missing
        warn(
            f"The service names {listed(missing)}, which {definition.name!r} has not had yet. Until then it is null."
        )
        return with_nulls(missing)

    def _fits(self, definition: Definition) -> bool:
        try:
            with quietly():  # The nodes give their warnings when they really run.
                self._graph.definitions_sent([definition], guess=False)
        except GeoEventError as error:
            return isinstance(error, LayerError)
        return True


def _tests_of(node: Node) -> list[Sql]:
    return [
        leaf.sql
        for condition in node.traits.conditions
        for leaf in leaves(condition)
        if isinstance(leaf, Where)
    ]


def _numbers_of(node: Node) -> list[str]:
    return [*node.traits.computes, *(name for test in _tests_of(node) for name in numbers_read(test))]
