"""Reading a node's settings, and making a node with some of them changed."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

from ..expressions.conditions import with_fences
from ..geofences.store import Settings
from ..model.errors import InputError, did_you_mean, listed
from .arguments import Construction
from .node import Node


def settings_of(node: Node) -> dict[str, Any]:
    """Its constructor's arguments and, if it asks about enter or exit, the settings of those fences."""
    settings = dict(node.processor.geoevent_construction.settings())
    if node.traits.holds:  # Its rule says which fences it holds, and is no setting.
        settings = dict(node.settings)
    for query in node.traits.enters_and_exits[:1]:
        settings |= asdict(query.fences.settings)
    return settings


def with_settings(node: Node, **changes: Any) -> Node:
    """A new node with some of `settings_of` changed. `name=None` takes its name away."""
    made: Construction = node.processor.geoevent_construction
    name = changes.pop("name", made.name)
    bound = made.bound()
    of_fences = {
        each.name: changes.pop(each.name)
        for each in fields(Settings)
        if each.name in changes and node.traits.queries
    }
    for option, value in (bound.arguments | changes).items() if of_fences else ():
        if (changed := with_fences(value, lambda fences: fences.with_settings(**of_fences))) is not value:
            changes[option] = changed
    known = list(bound.signature.parameters)
    for option in changes.keys() - known:
        raise InputError(
            f"{node.name} has no setting {option!r}.{did_you_mean(option, known)} It has {listed(known)}."
        )
    args, options = made.args, dict(made.options)
    positional = [changes.pop(option, value) for option, value in zip(known, args, strict=False)]
    twin = made.cls(*positional, *args[len(positional) :], **(options | changes))
    twin.geoevent_construction = twin.geoevent_construction._replace(name=name, label=made.label)
    return twin.geoevent_node()
