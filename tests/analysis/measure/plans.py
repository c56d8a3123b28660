"""A service as plain data that can be edited."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import geoevent_nb as ge
from geoevent_nb.expressions.conditions import with_fences


@dataclass(frozen=True)
class Step:
    kind: type
    settings: dict = field(default_factory=dict)
    passes: Callable | None = None  # For a filter on the report: whether it passes one.
    thins: Callable | None = None  # For a node that thins: the facts that it keeps, of those that reach it.
    guards: tuple[str, ...] = ()  # "node" if it is there only as a guard, or else the settings that are.

    def setting(self, **changes):
        return replace(self, settings=self.settings | changes)


class Plan:
    """`sources` has, for each node and each output, the nodes that feed it, with their ports. None is the feed."""

    def __init__(self):
        self.steps, self.sources, self.outputs = {}, {}, []
        self.server = {}  # The settings of enter and exit that are not the defaults.

    def copy(self):
        twin = Plan()
        twin.steps, twin.outputs, twin.server = dict(self.steps), list(self.outputs), dict(self.server)
        twin.sources = {name: list(links) for name, links in self.sources.items()}
        return twin

    def fences(self, fences):
        return fences.with_settings(**self.server) if self.server else fences

    def free_name(self, stem):
        names = (stem, *(f"{stem}_{number}" for number in range(2, len(self.sources) + 3)))
        return next(name for name in names if name not in self.sources)

    def add(self, step, sources, name=None):
        name = name or self.free_name(step.kind.__name__)
        self.steps[name], self.sources[name] = step, list(sources)
        return [(name, None)]

    def extend(self, sources, *steps):
        for step in steps:
            sources = self.add(step, sources)
        return sources

    def send(self, stem, sources):
        name = self.free_name(stem)
        self.outputs.append(name)
        self.sources[name] = list(sources)
        return name

    def insert_above(self, target, step, name=None):
        self.sources[target] = self.add(step, self.sources[target], name)
        return self.sources[target][0][0]

    def redirect(self, name, links):
        """What a node fed is fed by these links instead."""
        for target, own in self.sources.items():
            self.sources[target] = list(
                dict.fromkeys(new for old in own for new in (links if old[0] == name else [old]))
            )

    def remove(self, name):
        self.redirect(name, self.sources.pop(name))
        return self.steps.pop(name)

    def above(self, target):
        """Every node that events pass on their way to a node or an output."""
        near = [name for name, _ in self.sources[target] if name is not None]
        return list(dict.fromkeys([*near, *(far for name in near for far in self.above(name))]))

    def _node(self, name):
        settings = self.steps[name].settings
        if self.server:
            settings = {option: with_fences(value, self.fences) for option, value in settings.items()}
        return self.steps[name].kind(**settings, name=name)

    def service(self):
        chains = {}

        def reaching(target):
            parts = [
                chain(name) if port is None else chain(name)[port]
                for name, port in self.sources[target]
                if name
            ]
            if len(parts) < len(self.sources[target]):
                return ge.merge(ge.Input(), *parts) if parts else None
            return parts[0] if len(parts) == 1 else ge.merge(*parts)

        def chain(name):
            if name not in chains:
                node, before = self._node(name), reaching(name)
                chains[name] = node if before is None else before | node
            return chains[name]

        ends = {output: reaching(output) for output in self.outputs}
        return ge.Service({output: ge.Input() if end is None else end for output, end in ends.items()})
