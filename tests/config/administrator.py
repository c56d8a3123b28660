"""Carries out a build sheet as an administrator would: from its table and its saved files, and nothing else."""

import functools
import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.config.changes import named_like
from geoevent_nb.config.inputs import export_of
from geoevent_nb.config.processors import forms
from geoevent_nb.config.resources import Resources
from geoevent_nb.runners.timeline import Timeline
from geoevent_nb.service.chain import graph_of
from geoevent_nb.service.graph import Graph

RULE = "Geofence Synchronization Rule"
SHARED = ("Server settings", "Geofences", "Lookup table", "GeoEvent Definition")
QUOTED = r"'(?:[^']|'')*'"
NAME = r'"(?:[^"]|"")*"'
SPATIAL = re.compile(rf"(?:({NAME}|[\w.]+) )?([A-Z]+) (ANY|ALL) ({QUOTED}|.+?(?= AND | OR |\)|$))")
TEST = re.compile(
    rf"({NAME}|[\w$.\[\]]+) (IS NOT NULL|IS NULL|EXISTS|MATCHES|IN|[<>!]?=|[<>])"
    rf"(?: (?!AND |OR )((?:{QUOTED}|\$\{{[^}}]*\}}|[^'()]+?)+?)(?= AND | OR |\)|$))?"
)


def unquoted(text, mark):
    return text[1:-1].replace(mark * 2, mark) if text[:1] == mark else text


def logical(operator, *parts):
    element = Element("logicalCondition", operator=operator)
    element.extend(parts)
    return element


def condition(text):
    """The XML that the Manager's editor makes of what a sheet says, and the text that is left."""
    parts, operator = [], ""
    while True:
        if opening := re.match(r"(NOT )?\(", text):
            inner, text = condition(text[opening.end() :])
            parts.append(logical("NOT", inner) if opening[1] else inner)
            text = text[1:]
        elif found := SPATIAL.match(text):
            where = {"operand": unquoted(found[1] or "GEOMETRY", '"'), "geofence": unquoted(found[4], "'")}
            parts.append(Element("spatialCondition", operator=f"{found[2]}_{found[3]}", **where))
            text = text[found.end() :]
        else:
            found = TEST.match(text)
            assert found, f"The Manager has no way to say {text}"
            value = re.sub(QUOTED, lambda each: unquoted(each[0], "'"), found[3] or "")
            test = {
                "operand": unquoted(found[1], '"'),
                "operator": found[2].replace(" NOT", ""),
                "value": value,
            }
            element = Element("attributeCondition", **test)
            parts.append(logical("NOT", element) if "NOT" in found[2] else element)
            text = text[found.end() :]
        if not (joint := re.match(" (AND|OR) ", text)):
            return logical(operator, *parts), text
        assert operator in ("", joint[1]), "One group cannot mix AND with OR"
        operator, text = joint[1], text[joint.end() :]


def names_in(text):
    found = re.findall(rf"({NAME}|[^,\[]+?)(?: \[({NAME}|[^\]]+)\])?(?:, |$)", text)
    return [(unquoted(name, '"'), unquoted(port, '"')) for name, port in found]


class Typing(Resources):
    synced = staticmethod(lambda pattern: None)

    def fences(self, pattern):
        synced = self.synced(pattern)
        return super().fences(pattern) if synced is None else synced

    def condition(self, text):
        element, rest = condition(text)
        assert rest == ""
        return super().condition(tostring(element, encoding="unicode"))


class Boxes(dict):
    def text(self, parameter):
        return self.get(parameter.label, "")

    def rows(self, rows):
        start = f"{rows.label}: "
        return {label.removeprefix(start): text for label, text in self.items() if label.startswith(start)}


class Connector(ge.Processor):
    def __init__(self, takes):
        self.takes = takes

    def handle(self, event):
        if self.takes(event.definition.name):
            yield event


def exported_input(name, nodes):
    """A recording is played into one input: the first that names its definition, or else that names none."""
    label = "GeoEvent Definition Name"
    first = {boxes[label]: each for each, boxes in reversed(nodes.items()) if label in boxes}
    return Connector(lambda given: first.get(given, first.get("any")) == name)


class Server:
    """What has been typed into the Manager so far."""

    def __init__(self, runs_outputs=True):
        self.steps, self.files, self.runs_outputs = {}, {}, runs_outputs

    def carry_out(self, sheet, folder):
        sheet.save(folder)
        return self.follow(sheet.table, folder)

    def copy(self):
        twin = Server(self.runs_outputs)
        twin.steps, twin.files = {key: Boxes(boxes) for key, boxes in self.steps.items()}, dict(self.files)
        return twin

    def follow(self, table, folder):
        for row in table.to_dict("records"):
            key = row["node"], row["processor"] if row["processor"] in (*SHARED, "Output", RULE) else "node"
            change, label, value = row.get("change", "add"), row["parameter"], row["value"]
            if change == "remove":
                del self.steps[key]
                continue
            assert change == "add" or key in self.steps or key[1] == "Server settings"
            boxes = self.steps.setdefault(
                key, Boxes({"Processor": row["processor"], "Connect from": row["after"]})
            )
            if label == "Order":
                start = "When: " if row["processor"] == "Choice" else "Field: "
                boxes.update({start + name: boxes.pop(start + name) for name, _ in names_in(value)})
            elif value:
                boxes[label] = value
            else:
                boxes.pop(label, None)
        for boxes in self.steps.values():
            for value in boxes.values():
                if (
                    re.fullmatch(r"(geofences|tables)/.*\.(geojson|csv)", value)
                    and Path(folder, value).exists()
                ):
                    self.files[value] = Path(folder, value)
        return self

    def of_kind(self, kind):
        return {name: boxes for (name, its_kind), boxes in self.steps.items() if its_kind == kind}

    def definitions(self):
        made = {}
        for name, boxes in self.of_kind("GeoEvent Definition").items():
            rows = {
                label[7:]: text.split(", tagged ")
                for label, text in boxes.items()
                if label.startswith("Field: ")
            }
            types = {field: "List" if "Many" in row[0] else row[0] for field, row in rows.items()}
            tags = {tag: field for field, row in rows.items() for each in row[1:] for tag in each.split(", ")}
            made[name] = ge.Definition(name, types, tags)
        return made

    def fence_settings(self):
        settings = self.of_kind("Server settings").get("the whole server", {})
        most = settings.get("maxCacheSize", "1000")
        return {
            "first_event_triggers_enter": settings.get("First GeoEvent triggers Enter") != "No",
            "first_event_triggers_exit": settings.get("First GeoEvent triggers Exit") == "Yes",
            "max_tracks": int(most) if most.isdigit() else None,
        }

    def synced(self, rule, source):
        """The fences of a rule whose output gets the events of `source`."""
        expire, every = None, rule.get("Refresh Interval (seconds)")
        if end := rule.get("Time Extent End"):
            assert self.of_kind("Server settings")["the whole server"]["Remove expired geofences"] == "Yes"
            last = list(graph_of(source).nodes.values())[-1].settings
            assert last["field"] == end
            expire = int(re.search(r"receivedTime\(\) \+ (\d+)", last["expression"])[1]) / 1000
        return ge.Geofences.synced(
            source,
            name_field=rule["Name Field"],
            category=rule.get("Category"),
            category_field=rule.get("Category Field"),
            expire=expire,
            every=every and float(every),
            **self.fence_settings(),
        )

    def resources(self):
        settings = self.of_kind("Server settings").get("the whole server", {})
        files = [
            self.files[boxes["Import"]] for boxes in self.of_kind("Geofences").values() if "Import" in boxes
        ]
        fences = None
        if files:
            fences = ge.Geofences(
                pd.concat([ge.read_geofences(file).frame for file in files], ignore_index=True).pipe(
                    self._timed
                ),
                start_field="start",
                end_field="end",
                **self.fence_settings(),
            )
        layers = {
            name: ge.FeatureTable(self.files[value])
            for name, boxes in self.of_kind("Lookup table").items()
            for value in boxes.values()
            if value in self.files
        }
        return Typing(self.definitions(), fences, layers, settings.get("Time zone"))

    @staticmethod
    def _timed(frame):
        return frame.assign(start=frame.get("active_from"), end=frame.get("active_until"))

    def service(self, stand_ins=None):
        """`stand_ins` has the nodes that the server lacks, as a custom processor would be deployed."""
        resources, nodes, chains = self.resources(), self.of_kind("node"), {}
        fences = {}
        by_title = {form.title: (form, build) for form, build in forms()}

        def made(name, title, boxes):
            if name in (stand_ins or {}):
                return stand_ins[name]
            if "GeoEvent Definition Name" in boxes and not boxes.get("Connect from"):
                wanted = [each for each, _ in names_in(boxes["GeoEvent Definition Name"])]
                if title != "Input" or "Left empty" in boxes:
                    return exported_input(name, nodes)
                return ge.merge(*(ge.Input(None if each == "any" else each) for each in wanted))
            form, build = by_title[title]
            typing = replace(resources, label=name)
            vars(typing)["synced"] = synced
            return build(**form.read(boxes, typing), name=name)

        def synced(pattern):
            for name, rule in self.of_kind(RULE).items():
                if rule.get("Category") in (None, pattern.split("/")[0]):
                    if name not in fences:
                        output = self.of_kind("Output")[rule.get("Stream Service") or rule["Feature Service"]]
                        links = names_in(output["Connect from"])
                        sources = [chain(each)[port] if port else chain(each) for each, port in links]
                        fences[name] = self.synced(rule, ge.merge(*sources))
                    return fences[name].select(pattern)
            return None

        def after(boxes, node):
            links = names_in(boxes.get("Connect from", ""))
            sources = [chain(name)[port] if port else chain(name) for name, port in links]
            return ge.merge(*sources) | node if sources else node

        def chain(name):
            if name not in chains and name not in nodes:
                assert name == "the input"
                chains[name] = ge.Input()
            elif name not in chains:
                chains[name] = after(nodes[name], made(name, nodes[name]["Processor"], nodes[name]))
            return chains[name]

        def output(name, boxes):
            is_email = "Message" in boxes
            if not (is_email or "Unique Feature Identifier Field" in boxes) or not self.runs_outputs:
                return after(boxes, ge.NoOperation())
            form, build = by_title["Send an Email" if is_email else "Update a Feature"]
            return after(boxes, build(**form.read(boxes, resources), name=f"{name} (output)"))

        outputs = {
            name: boxes for name, boxes in self.of_kind("Output").items() if name not in self.of_kind(RULE)
        }
        return ge.Service({name: output(name, boxes) for name, boxes in outputs.items()})


def sent(service, feeds, ignoring=None):
    """Each output's events, in no order, without the fields that only quote a node's own settings."""
    graph, run, events = graph_of(service), ge.replay(service, *feeds), {}
    if ignoring is None:
        ignoring = {
            "definitionName",
            *(f for links in graph.outputs.values() for f in graph.setting_fields(links)),
        }
    for output in run:
        frames = [run[output, name] for name in run.definition_names(output)]
        events[output] = Counter(
            tuple((field, shown(value)) for field, value in row.items() if field not in ignoring)
            for frame in frames
            for row in pd.DataFrame(frame).to_dict("records")
        )
    return events, ignoring


def shown(value):
    if pd.isna(value) is True:
        return None
    return (
        float(f"{value:.10g}")
        if isinstance(value, float)
        else value
        if isinstance(value, int)
        else str(value)
    )


def old_sheet(service, definitions):
    """What the server has now may be a service that cannot take these feeds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Graph, "check_feeds", lambda *given: None)
        return ge.build_sheet(service, *definitions)


def assert_rebuilt(service, *feeds, folder, since=None, runs_outputs=True):
    """Carry out the sheet, or the old service's and then the changes. It gives the last sheet."""
    server, definitions = Server(runs_outputs), Timeline(feeds).definitions
    if since is not None:
        server.carry_out(old_sheet(since, definitions), folder / "old")
    sheet = ge.build_sheet(service, *definitions, since=since)
    server.carry_out(sheet, folder / "new")
    nodes = (graph_of(service) if since is None else named_like(graph_of(since), graph_of(service))).nodes
    stand_ins = {name: nodes[name].copy().processor for name in sheet.approximate if name in nodes}
    expected, ignoring = sent(service, feeds)
    assert sent(server.service(stand_ins), feeds, ignoring)[0] == expected, str(sheet)
    return sheet


def needless_steps(table, before, feeds, folder):
    """The steps of a sheet of changes without which the server would end up with the same service."""

    def design(server):
        service = server.service()
        resources = server.resources()
        return repr(service), server.of_kind("node").keys(), repr(resources.definitions)

    whole, needless = before.copy().follow(table, folder), []
    right = design(whole)
    for step, rows in table.groupby(["node", "processor"]):
        try:
            server = before.copy().follow(table.drop(rows.index), folder)
            if design(server) == right and sent(server.service(), feeds) == sent(whole.service(), feeds):
                needless.append(step)
        except (AssertionError, KeyError, RecursionError, ge.GeoEventError):  # What is left cannot be built.
            continue
    return needless


class Played(NamedTuple):
    service: object
    feeds: tuple
    since: object = None


@contextmanager
def noting_services():
    """Gives a list, which gains each service that some code plays, offers as an answer or hands over."""
    played = []

    def of_one(service, *feeds, since=None, **options):
        return [Played(service, feeds, since)]

    def of_two(a, b, *feeds, **options):
        return [Played(a, feeds), Played(b, feeds, a)]

    def of_stepper(stepper, services, *feeds, **options):
        return [Played(each, feeds) for each in (services.values() if type(services) is dict else [services])]

    def of_exercise(exercise, question, *feeds, solution, choices=None, **options):
        return [Played(each, feeds) for each in (solution, *(choices or {}).values())]

    def noting(function, services_of):
        @functools.wraps(function)
        def noted(*given, **options):
            result = function(*given, **options)
            for each in services_of(*given, **options):
                if each.feeds and isinstance(each.service, ge.Processor | ge.Chain | ge.Service):
                    played.append(each)
            return result

        return noted

    with pytest.MonkeyPatch.context() as patch:
        for owner, name, services_of in [
            *((ge, name, of_one) for name in ("replay", "lint", "stress", "sweep", "build_sheet")),
            (ge, "compare", of_two),
            (ge.Stepper, "__init__", of_stepper),
            (ge.Exercise, "__init__", of_exercise),
        ]:
            patch.setattr(owner, name, noting(getattr(owner, name), services_of))
        yield played


def assert_all_rebuilt(played, folder):
    """Each service on the start of its feeds: from nothing, and as changes to its `since` or else to the one before."""
    earlier, distinct = None, {}
    for each in played:
        if each.since is not None or repr(each.service) not in distinct:
            distinct[repr(each.service)] = each
    for number, (service, feeds, since) in enumerate(distinct.values()):
        feeds = [_start_of(each) for each in feeds]
        try:
            sheet = ge.build_sheet(service, *feeds)
        except ge.GeoEventError:  # Only an example of an error may have no sheet.
            with pytest.raises(ge.GeoEventError):
                ge.replay(service, *feeds)
            continue
        if any("cannot join" in warning for warning in sheet.warnings):
            continue
        graph = graph_of(service)
        has_outputs = any(node.form and node.form.is_output for node in graph.nodes.values())
        options = {"folder": folder / str(number), "runs_outputs": has_outputs or export_of(graph) is None}
        assert_rebuilt(service, *feeds, **options)
        if since is None and earlier is not None and (export_of(graph) or not export_of(graph_of(earlier))):
            since = earlier
        if since is not None:
            assert_rebuilt(service, *feeds, since=since, **options)
        earlier = service


def _start_of(feed):
    if type(feed) is dict:
        return {name: _start_of(each) for name, each in feed.items()}
    return feed.head(300) if isinstance(feed, pd.DataFrame) else feed
