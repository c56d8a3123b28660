"""Findings as one page to send: the diagram, and for each finding a stepper, the fix, and what to change."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...config.sheet import build_sheet
from ...model.clock import show_moment
from ...model.errors import InputError, counted
from ...runners.timeline import Timeline
from ...service.chain import graph_of
from ...service.markup import Markup, tag
from ..page import embedded, write_page
from ..stepper.findings import ShownFinding
from ..stepper.replay import SteppedReplay
from .diagram import Activity, Vertex, diagram_svg
from .findings import card, omissions, python, verdict
from .plots import ORANGE

if TYPE_CHECKING:
    from ...analysis.finding import Finding, Findings

_TRACKS = 3
_FIRST = re.compile(r" The first is at position \d+\.")  # A stepper has its own way to get there.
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


def shown(finding: Finding) -> ShownFinding:
    """What a stepper says of it."""
    return ShownFinding(
        finding.code,
        finding.node,
        finding.positions,
        _FIRST.sub("", finding.label) or finding.cause,
        finding.advice,
        None if finding.fixed is None else repr(finding.fixed),
        is_fault=_is_fault(finding),
    )


def save_report(
    path: str | os.PathLike[str],
    subject: str | None,
    services: Sequence[Findings],
    unopened: Mapping[str, str],
) -> None:
    """`unopened` has the reason for each service that could not be checked at all."""
    body: list[object] = [
        [tag("h2", name), tag("p", f"Not checked, since it could not be opened. {reason}")]
        for name, reason in unopened.items()
    ]
    worst_first = sorted(services, key=lambda findings: min((each.rank for each in findings), default=(9, 0)))
    for number, findings in enumerate(worst_first):
        name = getattr(findings.service, "name", None)
        body += [name != subject and name and tag("h2", name), _Section(findings, number).parts()]
    write_page(path, "Findings" + (f" for {subject}" if subject else ""), body, css=_CSS)


class _Section:
    """One service's part of the page."""

    def __init__(self, findings: Findings, number: int) -> None:
        self._findings, self._number = findings, number
        self._service, self._feeds = findings.service, findings.feeds

    def parts(self) -> list[object]:
        ordered = self._findings.worst_first()
        culprits = (name for each in self._findings if _is_fault(each) for name in each.culprits)
        at_fault = {Vertex("node", name): "ge-at-fault" for name in culprits}
        summary = [tag("tr", [tag("th", each) for each in ("Finding", "At", "Kind", "Affects")])]
        summary += [self._line(*each) for each in ordered]
        diagram = diagram_svg(graph_of(self._service), Activity(states=at_fault))
        return [
            tag("p", tag("b", verdict(self._findings)), " ", self._feeds_in_words()),
            tag("div", diagram, class_="ge-overview"),
            len(ordered) > 1 and tag("div", tag("table", summary), class_="ge-table"),
            [self._article(*each) for each in ordered],
            omissions(self._findings),
        ]

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._feeds)

    @cached_property
    def _moments(self) -> SteppedReplay:
        return SteppedReplay({"As it is": self._service}, self._timeline)

    def _feeds_in_words(self) -> str:
        if not self._feeds:
            return "No feed was given, so no harm was measured."
        clock, names = self._timeline.clock, dict.fromkeys(each.name for each in self._timeline.definitions)
        span = f", from {show_moment(clock[0])} to {show_moment(clock[-1])} UTC" if len(clock) else ""
        return f"The recording has {counted(len(clock), 'event')} of {', '.join(names)}{span}."

    def _line(self, index: int, finding: Finding) -> Markup:
        link = tag("a", tag("code", finding.code), href=f"#finding-{self._number}-{index}")
        harm = counted(len(finding.harm), "event") if finding.harm else ""
        return tag("tr", [tag("td", each) for each in (link, finding.node, finding.severity, harm)])

    def _article(self, index: int, finding: Finding) -> Markup:
        parts: list[object] = [card(finding, None), self._stepper(finding)]
        if finding.fixed is not None:
            parts += [
                tag("h3", "What to change in GeoEvent Manager"),
                tag("div", self._sheet(finding), class_="ge-table"),
            ]
            parts += [tag("h3", "The fixed service, in Python"), python(repr(finding.fixed))]
        return tag("article", parts, id=f"finding-{self._number}-{index}")

    def _sheet(self, finding: Finding) -> Markup:
        # With one of several missing tags back, the service still cannot take its feeds.
        feeds = self._feeds if finding.is_playable else ()
        return Markup(build_sheet(finding.fixed, *feeds, since=self._service)._repr_html_())

    def _stepper(self, finding: Finding) -> Markup | None:
        if not finding.positions:
            return None
        if self._findings.stop is not None:
            return tag("p", "There is no stepper, since a placeholder stops the replay.")
        moments, about = self._moments, shown(finding)
        has_fix = finding.fixed is not None and finding.is_playable
        moments.sides[1:] = [moments.side_for("With the fix", finding.fixed)] if has_fix else []
        moments.sides[0].found([about])
        moments.choose(finding.node)
        tracks: dict[str, None] = {}
        for position in finding.positions:
            if len(tracks) == _TRACKS:
                break
            if (track := moments.locations.tracks.name_of(position)) is not None:
                tracks[track] = None
        try:
            return embedded(
                moments,
                finding.positions[0] + 1,
                tracks=list(tracks) or None,
                fix=about.name if has_fix else None,
            )
        except InputError:
            return tag(
                "p", "There is no stepper, since the events that it would need are too many for a page."
            )


def _is_fault(finding: Finding) -> bool:
    return finding.severity in ("cannot run", "wrong results")
