"""Findings as one page to send: the diagram, a stepper on each finding, and one list of what to change."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from ...analysis.finding import Finding, Findings
from ...config.outline import NumberedStep, Outline, Section
from ...config.sheet import build_sheet
from ...config.step import CONNECT
from ...model.clock import show_moment
from ...model.errors import counted
from ...runners.timeline import Timeline
from ...service.chain import graph_of
from ..markup import Markup, tag
from ..page import checked_path, write_page
from ..privacy import WITHHELD, PageDisclosure, withheld_settings
from ..stepper.moments import FIRST
from ..stepper.navigator import Navigator
from ..stepper.replay import SteppedReplay
from ..stepper.saved import FIXED_TITLE, TooManyEvents, embedded
from ..stepper.targets import Target
from .diagram import DiagramActivity, Vertex, diagram_svg
from .findings import card, omissions, python, verdict
from .plots import ORANGE
from .sheet import sheet_html

_TRACKS = 3
_NUMBER_OR_CHOICE = re.compile(r"([\d.,]+|Yes|No)(  \(was: \S+\))?")
_CSS = f"""
body {{ max-width: 1000px; padding: 20px 24px 48px; }}
h1 {{ font-size: 22px; }}
h2 {{ margin: 28px 0 4px; font-size: 18px; }}
h3 {{ margin: 18px 0 4px; font-size: 14px; }}
a {{ color: inherit; }}
article {{ margin-top: 28px; padding-top: 8px; border-top: 1px solid #8884; }}
pre {{ padding: 8px 10px; background: #8881; font-size: 12.5px; }}
.ge-overview svg {{ max-width: 100%; height: auto; margin: 10px 0; }}
.ge-overview .ge-at-fault rect {{ stroke: {ORANGE}; stroke-width: 2.5; }}
.ge-table table {{ border-collapse: collapse; }}
.ge-table caption {{ display: none; }}
.ge-table :is(td, th) {{ padding: 3px 16px 3px 6px; text-align: left; vertical-align: top; }}
"""


def save_report(
    path: str | os.PathLike[str],
    subject: str | None,
    services: Sequence[Findings],
    unopened: Mapping[str, str],
    fields: Sequence[str] | str = (),
) -> None:
    """`unopened` has the reason for each service that could not be checked at all. `fields` are more to hold."""
    checked_path(path)
    body: list[object] = [
        [tag("h2", name), tag("p", f"Not checked, since it could not be opened. {reason}")]
        for name, reason in unopened.items()
    ]
    worst_first = sorted(services, key=lambda findings: min((each.rank for each in findings), default=(9, 0)))
    for number, findings in enumerate(worst_first):
        name = getattr(findings.service, "name", None)
        section = _ServiceReport(findings, number, [fields] if isinstance(fields, str) else fields)
        body += [name != subject and name and tag("h2", name), section.parts()]
    write_page(path, "Findings" + (f" for {subject}" if subject else ""), body, css=_CSS)


class _ServiceReport:
    """One service's part of the page."""

    def __init__(self, findings: Findings, number: int, fields: Sequence[str]) -> None:
        self._findings, self._number, self._fields = findings, number, fields
        self._graph = graph_of(findings.service)
        self._timeline: Timeline | None = findings.timeline
        feeds = () if self._timeline is None else self._timeline.definitions
        names = {name for each in feeds for name in (each.name, *each.fields)}
        self._disclosure = PageDisclosure([self._graph], plain_words=names)

    def parts(self) -> list[object]:
        findings, disclosure = self._findings, self._disclosure
        ordered = findings.worst_first()
        at_fault = {
            Vertex("node", name): "ge-at-fault"
            for each in findings
            if each.is_fault
            for name in each.culprits
        }
        captions = {name: disclosure.caption(node) for name, node in self._graph.nodes.items()}
        summary = [tag("tr", [tag("th", each) for each in ("Finding", "At", "Kind", "Affects")])]
        summary += [self._line(*each) for each in ordered]
        return [
            tag("p", tag("b", verdict(findings)), " ", self._feeds_in_words()),
            tag("div", diagram_svg(self._graph, DiagramActivity(at_fault, captions)), class_="ge-overview"),
            len(ordered) > 1 and tag("div", tag("table", summary), class_="ge-table"),
            [self._article(*each) for each in ordered],
            findings.fixed is not None and self._changes(),
            omissions(findings, disclosure.text),
        ]

    @cached_property
    def _replay(self) -> SteppedReplay:
        assert self._timeline is not None
        replay = SteppedReplay({"As it is": self._findings.service}, self._timeline)
        replay.sides[0].show_findings(self._findings)
        replay.refresh()
        return replay

    def _feeds_in_words(self) -> str:
        if self._timeline is None:
            return "No feed was given, so no harm was measured."
        clock, names = self._timeline.clock, dict.fromkeys(each.name for each in self._timeline.definitions)
        span = f", from {show_moment(clock[0])} to {show_moment(clock[-1])} UTC" if len(clock) else ""
        return f"The recording has {counted(len(clock), 'event')} of {', '.join(names)}{span}."

    def _line(self, index: int, finding: Finding) -> Markup:
        link = tag("a", tag("code", finding.code), href=f"#finding-{self._number}-{index}")
        cells = (link, finding.node, finding.severity, self._disclosure.text(finding.label))
        return tag("tr", [tag("td", each) for each in cells])

    def _article(self, index: int, finding: Finding) -> Markup:
        # The message's example may quote any field of any track.
        words = " ".join(filter(None, [finding.label and f"{finding.label}.", finding.cause, finding.advice]))
        parts = [card(finding, None, message=self._disclosure.text(words)), self._stepper(finding)]
        return tag("article", parts, id=f"finding-{self._number}-{index}")

    def _changes(self) -> Markup:
        findings = self._findings
        # With one of several missing tags back, the service still cannot take its feeds.
        is_playable = self._timeline is not None and all(each.is_playable for each in findings if each.fix)
        feeds = self._timeline.definitions if self._timeline is not None and is_playable else ()
        outline = build_sheet(findings.fixed, *feeds, since=findings.service).outline
        return tag(
            "article",
            tag("h3", "What to change in GeoEvent Manager"),
            tag("div", sheet_html(self._private(outline)), class_="ge-table"),
            tag("h3", "The service with every fix, in Python"),
            python(self._disclosure.python(findings.fixed)),
        )

    def _private(self, outline: Outline) -> Outline:
        """A page is stricter than a build sheet: of a node with a withheld setting, only wiring and numbers."""
        text = self._disclosure.text
        guarded = {node.sheet().processor for node in self._graph.nodes.values() if withheld_settings(node)}

        def block(given: NumberedStep) -> NumberedStep:
            lines = [
                (label, value if label == CONNECT or _NUMBER_OR_CHOICE.fullmatch(value) else WITHHELD)
                if given.processor in guarded
                else (label, text(value))
                for label, value in given.lines
            ]
            return given._replace(lines=lines)

        def section(given: Section) -> Section:
            blocks = list(map(block, given.blocks))
            used = " ".join(each for own in blocks for line in [(own.heading,), *own.lines] for each in line)
            varying = {
                letter: tuple(map(text, column)) for letter, column in given.varying.items() if letter in used
            }
            return Section(blocks, varying, given.repeats)

        return outline._replace(
            cannot=list(map(text, outline.cannot)),
            notes=list(map(text, outline.notes)),
            sections=list(map(section, outline.sections)),
        )

    def _stepper(self, finding: Finding) -> Markup | None:
        if not finding.harm:
            return None
        if self._findings.stop is not None:
            return tag("p", "There is no stepper, since a placeholder stops the replay.")
        replay, sides = self._replay, list(self._replay.sides)
        placed = next(each for each in sides[0].findings.all if each.finding is finding)
        if finding.is_playable:
            sides.append(fixed := replay.view_of(FIXED_TITLE, finding.fixed))
            fixed.show_findings(fixed.judge())
        opening = Navigator(replay)
        opening.moment, opening.node = placed.moments.next(FIRST) or FIRST, finding.node
        known = set(replay.locations.tracks.names)
        tracks = [each for each in dict.fromkeys(finding.harm.tracks) if each in known][:_TRACKS]
        try:
            return embedded(
                replay,
                sides,
                opening,
                tracks=tracks or None,
                fields=self._fields,
                fix=placed.name if finding.is_playable else None,
                leading=Target(finding.code, finding.node),
            )
        except TooManyEvents:
            return tag(
                "p", "There is no stepper, since the events that it would need are too many for a page."
            )
