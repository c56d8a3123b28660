"""Findings as HTML, for a notebook and for a saved report."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...analysis.stress.choosing import TRY_STRESS
from ...analysis.words import first_few
from ...model.errors import counted
from ..markup import Markup, joined, tag
from .plots import BLUE, GREY, ORANGE

if TYPE_CHECKING:
    from ...analysis.finding import Finding, Findings

_POSITIONS_SHOWN = 5
_LONGEST_OPEN = 800
_COLOURS = {"cannot run": ORANGE, "wrong results": ORANGE, "in the feed": BLUE, "cost": BLUE}
# Jupyter would typeset a name that holds two dollar signs.
_AS_WRITTEN = "mathjax_ignore tex2jax_ignore"
_QUIET = "opacity: .7"


def finding_html(finding: Finding, index: int | None = None) -> Markup:
    events = first_few(finding.positions, _POSITIONS_SHOWN)
    return card(
        finding,
        index,
        events and tag("div", f"Events {events}. Give this finding to ge.Stepper to see them.", style=_QUIET),
        finding.fixed is not None and python(f"# The fix, which is this finding's .fixed\n{finding.fixed!r}"),
    )


def findings_html(findings: Findings) -> Markup:
    cards = [finding_html(finding, index) for index, finding in findings.worst_first()]
    closing = findings.remembers and tag("div", TRY_STRESS, style=_QUIET)
    return tag("div", cards or tag("p", verdict(findings)), omissions(findings), closing, class_=_AS_WRITTEN)


def card(finding: Finding, index: int | None, *details: object, message: str | None = None) -> Markup:
    """`index` is its place in the list, which is not its place in a report."""
    heading = tag(
        "div",
        index is not None and tag("span", f"[{index}] ", style=_QUIET),
        tag("code", finding.code),
        " at ",
        tag("b", finding.node),
        tag("span", f" · {finding.severity}", style=_QUIET),
    )
    return _box(
        _COLOURS[finding.severity],
        heading,
        tag("div", message or finding.message, style="margin: 4px 0"),
        *details,
    )


def python(source: str) -> Markup:
    style = "white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; margin: 6px 0 0"
    block = tag("pre", source, style=style)
    # A server's service runs to pages, which would push the next finding out of sight.
    return (
        block
        if len(source) <= _LONGEST_OPEN
        else tag("details", tag("summary", "Show the fix in Python"), block)
    )


def verdict(findings: Findings) -> str:
    found = counted(len(findings), "finding") if findings else "No findings"
    return f"{found}, but not everything was checked." if findings.not_checked else f"{found}."


def omissions(findings: Findings, worded: Callable[[str], str] = str) -> Markup:
    """What was not checked, and what was ignored."""
    reasons = [
        [
            tag("div", worded(reason), style="margin-top: 4px"),
            [
                tag(
                    "div",
                    tag("b", node),
                    tag("span", f": {', '.join(codes)}", style=_QUIET),
                    style="margin-left: 1.5em",
                )
                for node, codes in nodes.items()
            ],
        ]
        for reason, nodes in findings.by_reason().items()
    ]
    ignored = ", ".join(findings.ignored)
    return joined(
        [
            bool(reasons) and _box(GREY, tag("b", "Not checked"), reasons),
            ignored and tag("div", f"Ignored: {ignored}.", style=_QUIET),
        ]
    )


def _box(colour: str, *children: object) -> Markup:
    style = f"border-left: 4px solid {colour}; padding: 4px 10px; margin: 10px 0; max-width: 62em"
    return tag("div", *children, class_=_AS_WRITTEN, style=f"{style}; overflow-wrap: anywhere")
