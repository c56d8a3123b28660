"""A service as it behaves at other hours, since a test on a real server is played at any hour."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..expressions.conditions import Condition, Where, as_condition, leaves, where, with_leaves
from ..expressions.tree import Call, walk
from ..service.graph import Graph
from ..service.node import Node
from ..service.settings import with_settings
from .time_templates import as_templates


def at_other_hours(graph: Graph) -> list[Graph]:
    """The graph with every test of the time of arrival true, and then false. It is empty if there is no such test."""
    tests = {
        leaf.describe()
        for node in graph.nodes.values()
        for condition in node.traits.conditions
        for leaf in leaves(condition)
        if _tests_arrival(leaf)
    }
    return [_answering(graph, tests, answer) for answer in ("1 = 1", "1 = 0")] if tests else []


def _tests_arrival(leaf: Condition) -> bool:
    if not isinstance(leaf, Where):
        return False
    return leaf.uses_clock() or any(
        as_templates(part) for part in walk(leaf.sql.tree) if isinstance(part, Call)
    )


def _answering(graph: Graph, tests: set[str], answer: str) -> Graph:
    def answered(setting: Any) -> Any:
        if isinstance(setting, Mapping):
            return {label: answered(each) for label, each in setting.items()}
        if not (isinstance(setting, Condition) or (isinstance(setting, str) and setting.strip() in tests)):
            return setting
        return with_leaves(
            as_condition(setting), lambda leaf: where(answer) if leaf.describe() in tests else leaf
        )

    def changed(node: Node) -> Node:
        if not node.traits.conditions:
            return node
        return with_settings(node, **{option: answered(value) for option, value in node.settings.items()})

    return graph.mapped(changed)
