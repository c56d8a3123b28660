"""A service as the steps of a build sheet: what the server must hold, then each input, node and output."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..expressions.conditions import Condition, where
from ..geofences.store import Geofences
from ..geofences.synced.rule import SyncOptions
from ..model.definition import Definition
from ..model.errors import listed
from ..model.fields import STRING
from ..processors.field_mapper import FieldMapper
from ..service.form import DefinitionName, Formula, LookupTable, NewDefinition, Sheet
from ..service.graph import ENTRY, Graph, Link
from ..service.node import Node
from .condition_text import DEFINITION_NAME, ConditionWriter
from .fence_store import FenceStore
from .overflow import LARGEST, without_overflow
from .prerequisites import TIME_ZONE, Prerequisites, enter_exit_settings
from .properties import Exported, ServiceExport
from .step import ENTRY_NAME, OUTPUT, RULE, Step, in_a_list
from .synchronization import PURGE, sync_steps

_UNKNOWN = "(that of the feed)"
_SOURCE = FieldMapper.form.labels()["inputGeoEventDefinition"]
_NOT_ON_SERVER = "not on the server"


class Named(NamedTuple):
    """A definition's name here and on the server, where each processor that adds a field must make up a new one."""

    ours: str
    theirs: str


class Blueprint:
    """The steps that build one service, and what they refer to."""

    def __init__(
        self,
        graph: Graph,
        inputs: Sequence[Definition],
        export: ServiceExport,
        store: FenceStore,
        prefix: str,
    ) -> None:
        """`prefix` starts the names that are made up for definitions, where the feed's name is not known."""
        self.graph, self._export, self._prefix = graph.fresh(), export, prefix
        inputs = [_with_plain_text(each) for each in inputs]
        # Working out the definitions also tells each node which of its fields are new.
        self.sent = self.graph.definitions_sent(inputs, guess=True)
        self.needs = Prerequisites(store)
        expected = [name for node in graph.nodes.values() for name in node.traits.expects]
        made = {node.output_name for node in graph.nodes.values()}
        names = (
            [each.name for each in inputs] or [name for name in expected if name not in made] or [_UNKNOWN]
        )
        self.names: dict[str | None, list[Named]] = {
            None: [Named(name, name) for name in dict.fromkeys(names)]
        }
        self._followers: dict[str, Step] = {}  # Steps that the server needs after a node, by its name.
        self._take_inputs(inputs)
        nodes = {
            name: self._node_step(name, node)
            for name, node in self.graph.nodes.items()
            if not node.traits.holds
        }
        self._endings = {name: nodes.pop(name) for name, node in graph.nodes.items() if _is_output(node)}
        self._same_inputs = self._repeated_inputs(nodes)
        nodes = {name: step for name, step in nodes.items() if Link(name) not in self._same_inputs}
        wired = [*nodes.values(), *self._output_steps(), *self._sync_steps()]
        self.fence_files = self.needs.fence_files()
        self.steps = [
            *self.needs.steps(self.fence_files),
            *self._entry_step(wired, inputs),
            *self._with_followers(map(self._rewired, wired)),
        ]

    def _take_inputs(self, inputs: Sequence[Definition]) -> None:
        """The definitions that the inputs give to events are made by hand."""
        for edge in self.graph.edges:
            if edge.source == ENTRY:
                is_input = self.graph.nodes[edge.target].traits.is_input
                self.needs.definitions |= {
                    each.name: each for each in (self.sent[edge.target] if is_input else inputs)
                }

    def _repeated_inputs(self, steps: Mapping[str, Step]) -> dict[Link, Link]:
        """Each branch may start with an Input of its own here. On the server, one input feeds them all."""
        first: dict[tuple[str, ...], Link] = {}
        own = {
            name: step for name, step in steps.items() if not step.links and name not in self._export.nodes
        }
        kept = {
            Link(name): first.setdefault(tuple(step.parameters.values()), Link(name))
            for name, step in own.items()
        }
        return {link: other for link, other in kept.items() if link != other}

    def _entry_step(self, steps: Sequence[Step], inputs: Sequence[Definition]) -> Iterator[Step]:
        if inputs and any(ENTRY in step.links for step in steps):
            yield Step(
                ENTRY_NAME, "Input", {"GeoEvent Definition Name": in_a_list(each.name for each in inputs)}
            )

    def arriving(self, links: Sequence[Link]) -> list[Definition]:
        return list(dict.fromkeys(each for link in links for each in self.sent[link.node]))

    def names_on(self, links: Sequence[Link]) -> list[Named]:
        return list(dict.fromkeys(each for link in links for each in self.names[link.node]))

    def _node_step(self, name: str, node: Node) -> Step:
        links, sheet = self.graph.upstream[name], node.sheet()
        exported = self._export.nodes.get(name, Exported())
        if node.traits.is_input:
            sheet, links = (sheet, ()) if links == (ENTRY,) else (_as_filter(node), links)
            sheet = sheet._replace(processor=exported.title or sheet.processor)
            exported = exported._replace(title=str(sheet.processor))
        if exported.title != sheet.processor:  # Another processor has taken its place.
            exported = Exported()
        step = Step(name, sheet.processor or _NOT_ON_SERVER, {}, links, list(sheet.cannot), list(sheet.notes))
        writer = _StepWriter(self, step, node, exported, self._prefix)
        for label, value in sheet.parameters.items():
            step.parameters |= writer.boxes(label, value)
        kept = {label: text for label, text in exported.parameters.items() if self._holds(name, label, text)}
        step.parameters = dict.fromkeys(kept, "") | step.parameters | kept
        self.names[name] = writer.names_sent()
        step.cannot += [*writer.beyond_names(), *self._beyond_fences(node, sheet)]
        if prefixes := writer.joined_prefixes():
            self._restore_field_names(step, prefixes)
        return step

    def _restore_field_names(self, joiner: Step, prefixes: Mapping[str, str]) -> None:
        """A joined field starts with its definition's name. Where the server has another, a mapper puts ours back."""
        if len(self.sent[joiner.node]) != 1:
            joiner.cannot.append(
                f"On the server, its fields start with {listed(prefixes.values())}. Give the sheet the feeds, and it "
                "adds a Field Mapper that renames them."
            )
            return
        (joined,), ((_, target),) = self.sent[joiner.node], self.names[joiner.node]
        sides = sorted(self.graph.nodes[joiner.node].traits.expects, key=len, reverse=True)
        joiner.parameters = {
            label: f"{text}-joined" if text == target else text for label, text in joiner.parameters.items()
        }
        mapping = {}
        for field in joined.fields:
            side = next(each for each in sides if field.startswith(each))
            mapping[field] = prefixes.get(side, side) + field.removeprefix(side)
        sheet = FieldMapper.form.fill({"definition": target, "mapping": mapping})
        boxes = {
            label: each.text if isinstance(each, Formula) else str(each)
            for label, each in sheet.parameters.items()
        }
        boxes[_SOURCE] = f"{target}-joined"
        self.needs.definitions[target] = joined
        self._followers[joiner.node] = Step(f"{joiner.node} field names", FieldMapper.form.title, boxes)

    def _holds(self, name: str, label: str, exported: str) -> bool:
        """Whether an exported parameter still stands. A mapper's source does not, once other events reach it."""
        links = self.graph.upstream[name]
        if label != _SOURCE or not self.arriving(links):
            return True
        is_unsure = any(self.graph.nodes[each].traits.is_placeholder for each in self.graph.ancestors(name))
        return is_unsure or exported in (each.theirs for each in self.names_on(links))

    def _beyond_fences(self, node: Node, sheet: Sheet) -> Iterator[str]:
        for query in node.traits.enters_and_exits:
            yield from self.needs.require(enter_exit_settings(query))
        if any(len(fences.indexes()) > 1 for fences in node.traits.fences):
            yield "Its fences are replaced on a schedule. Import each new set then, or add a synchronization rule."
        if sheet.shows_categories and any(map(self.needs.store.is_refiled, node.traits.fences)):
            yield "Other fences have this category, so the sheet gives these another, and the tags will show it."

    def _sync_steps(self) -> Iterator[Step]:
        for rule, name in self.graph.holders.items():
            options, links = SyncOptions.of(**self.graph.nodes[name].settings), self.graph.upstream[name]
            self.names[name] = []
            *steps, last = sync_steps(
                name, options, links, self.arriving(links), self.needs.store.category_of(rule)
            )
            last.cannot += self.needs.require({PURGE: "Yes"} if options.expire else {})
            if options.category_field is not None and self.needs.store.has_given_fences():
                last.cannot.append(
                    "Nothing keeps its categories apart from the service's other fences. Check them."
                )
            yield from (*steps, last)

    def _output_steps(self) -> Iterator[Step]:
        """A node that does what an output does is that output. Beside other branches, it is an output of its own."""
        unused = dict(self._endings)
        for name, links in self.graph.outputs.items():
            ending = self._endings.get(str(links[0].node)) if len(links) == 1 else None
            if ending is not None:
                unused.pop(ending.node, None)
                yield self._output_step(name, ending, ending.links)
            elif plain := tuple(link for link in links if link.node not in self._endings):
                yield self._output_step(name, None, plain)
        for name, ending in unused.items():
            if any(edge.is_output and edge.source.node == name for edge in self.graph.edges):
                ending.cannot.append("An output has one connector, so this is an output of its own.")
            yield self._output_step(
                name if name not in self.graph.outputs else f"{name} output", ending, ending.links
            )

    def _output_step(self, name: str, ending: Step | None, links: tuple[Link, ...]) -> Step:
        exported = self._export.outputs.get(name, Exported())
        parameters = ({"Connector": exported.title} if exported.title else {}) | dict(exported.parameters)
        if ending is None or (exported.on_paper and ending.parameters == exported.on_paper):
            return Step(name, OUTPUT, parameters, links)
        own = ending.parameters
        if own.keys() & parameters.keys():
            # What the node leaves unset, or has just as the export gave it, stays as the export has it.
            parameters |= {
                label: text for label, text in own.items() if text and text != exported.on_paper.get(label)
            }
        else:
            parameters = {"Connector": ending.processor} | own
        return Step(name, OUTPUT, parameters, links, list(ending.cannot), list(ending.notes))

    def _with_followers(self, steps: Iterable[Step]) -> Iterator[Step]:
        moved = {Link(name): Link(follower.node) for name, follower in self._followers.items()}
        for step in steps:
            yield replace(step, links=tuple(moved.get(link, link) for link in step.links))
            if step.processor not in (OUTPUT, RULE) and step.node in self._followers:
                yield replace(self._followers[step.node], links=(Link(step.node),))

    def _rewired(self, step: Step) -> Step:
        """Nothing can follow an output, so what follows one here is connected beside it."""
        links: list[Link] = []
        for link in step.links:
            if (ending := self._endings.get(str(link.node))) is None:
                links.append(self._same_inputs.get(link, link))
                continue
            links += self._rewired(ending).links
            if added := self.graph.nodes[ending.node].traits.writes:
                step.cannot.append(
                    f"{ending.node} is an output on the server, so nothing can follow it. This is connected beside "
                    f"it, and gets no {listed(added)}. Make those with a Field Calculator."
                )
        if len(set(links)) < len(links):
            step.cannot.append(
                "The server joins two nodes once. For a second copy, go through a No Operation."
            )
        return replace(step, links=tuple(links))


class _StepWriter:
    """Puts one node's values into words, and works out the names under which its events go on."""

    def __init__(self, blueprint: Blueprint, step: Step, node: Node, exported: Exported, prefix: str) -> None:
        self._blueprint, self._needs, self._step, self._node = blueprint, blueprint.needs, step, node
        self._exported, self._prefix = exported, prefix
        links = blueprint.graph.upstream[step.node]
        self._definitions, self._names = blueprint.arriving(links), blueprint.names_on(links)
        self._made: str | None = None
        self._theirs: dict[str, list[str]] = {}
        for ours, theirs in self._names:
            self._theirs.setdefault(ours, []).append(theirs)

    def boxes(self, label: str, value: object) -> Mapping[str, str]:
        match value:
            case LookupTable():
                # The table that stands for an exported layer here is on the server already.
                is_there = {"Service", "File Name"} & self._exported.parameters.keys()
                return {} if is_there else self._needs.layer(value, self._step.node)
            case Condition():
                return {label: self._condition(value)}
            case Geofences():
                return {label: self._needs.pattern(value)}
            case Formula(text):
                return {label: self._formula(text)}
            case NewDefinition(name, by_hand):
                return {label: self._new_definition(name, by_hand)}
            case DefinitionName(name):
                every = ["any"] if self._node.traits.is_input else [each.theirs for each in self._names]
                return {
                    label: in_a_list(dict.fromkeys(every if name is None else self._theirs.get(name, [name])))
                }
        return {label: str(value)}

    def _condition(self, condition: Condition) -> str:
        step = self._step
        writer = ConditionWriter(
            self._needs.pattern, self._definitions, self._theirs, step.cannot, step.notes
        )
        text = str(writer.clause(condition))
        for zone in writer.zones:
            step.cannot += self._needs.require({TIME_ZONE: zone})
        return text

    def _formula(self, text: str) -> str:
        if (safe := without_overflow(text, self._definitions)) != text:
            self._step.notes.append(
                f"The server's 32-bit arithmetic overflows past {LARGEST:,} in {text}, so the sheet has {safe}."
            )
        return safe

    def _new_definition(self, wanted: str | None, by_hand: Definition | None) -> str:
        ours = next((each.ours for each in self._names if each.ours != _UNKNOWN), self._prefix)
        if wanted is None and by_hand is not None and by_hand.name in self._needs.definitions:
            wanted = by_hand.name  # If the mapper changes nothing, that definition serves again.
        name = wanted
        if name is None or not self._needs.is_free(name, by_hand):
            name = re.sub(r"[^\w-]+", "-", f"{wanted or ours}-{self._step.node}").strip("-")
        if by_hand is not None:
            self._needs.definitions.setdefault(name, by_hand)
        self._made = name
        return name

    def names_sent(self) -> list[Named]:
        sent = []
        for ours, theirs in self._names:
            if after := self._node.name_after(ours):
                sent.append(Named(after, self._made or (theirs if after == ours else after)))
        return list(dict.fromkeys(sent)) or [
            Named(name, name) for name in self._node.traits.expects or [_UNKNOWN]
        ]

    def _managed_sides(self) -> list[str]:
        if self._node.traits.is_input or not self._node.traits.expects:
            return []
        arrivals = self._blueprint.graph.managed_arrivals(self._step.node, self._blueprint.sent)
        return sorted(set().union(*arrivals.values()))

    def joined_prefixes(self) -> dict[str, str]:
        """For a joiner, the server's name for each side that has another there."""
        traits = self._node.traits
        sides = () if traits.is_input or self._managed_sides() else traits.expects
        return {ours: theirs for ours, theirs in self._names if ours in sides and ours != theirs}

    def beyond_names(self) -> Iterator[str]:
        """What the server does differently because its definitions have other names."""
        node, renamed = self._node, [each for each in self._names if each.ours != each.theirs]
        for side in self._managed_sides():
            yield f"The server cannot join {side}, which a processor made. Put a Field Mapper before the joiner."
        is_translated = node.traits.conditions or node.traits.is_input
        if renamed and DEFINITION_NAME in node.traits.reads and not is_translated:
            yield f"{DEFINITION_NAME} is {renamed[0].theirs} on the server. Write {renamed[0].ours} in its place."
        on_server = dict.fromkeys(each.theirs for each in self._names)
        if node.traits.stateful and not node.traits.caches_only and len(on_server) != len(self._theirs):
            yield (
                f"The server keeps its state by definition, and there {listed(on_server)} stand for "
                f"{listed(self._theirs)}. Give each feed one definition, with a Field Mapper."
            )


def _is_output(node: Node) -> bool:
    return node.form is not None and node.form.is_output


def _as_filter(node: Node) -> Sheet:
    """An Input that follows other nodes only chooses a definition."""
    for name in node.traits.expects:
        quoted = name.replace("'", "''")
        return Sheet("Filter", {"Conditions": where(f"{DEFINITION_NAME} = '{quoted}'")})
    return Sheet("No Operation", {})


def _with_plain_text(definition: Definition) -> Definition:
    """pandas 2 keeps text as objects, and what is calculated from those has no type that the server knows."""
    fields = {
        field: type(kind)(kind, STRING.dtype) if kind == STRING else kind
        for field, kind in definition.fields.items()
    }
    return definition.replaced(fields=fields)
