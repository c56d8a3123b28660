"""lint: run every rule over every node."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..model.errors import InputError, did_you_mean, listed, warn
from ..service.chain import graph_of
from ..service.graph import Graph
from ..service.service import rebuilt
from .context import Fault, RuleContext, Unchecked
from .differences import by_output
from .finding import EVERY_CODE, Finding, Findings, NotChecked
from .harm import Harm
from .positions import united
from .rules import RULES, missing_tag


def lint(service: Any, *feeds: Any, ignore: Iterable[str] = ()) -> Findings:
    """Find a service's known pitfalls and, with feeds, measure their harm.

    Parameters
    ----------
    service : processor, chain or Service
        It is not changed, and nothing is written to any layer.
    *feeds : DataFrame, Polls, or one dict of them
        As `replay` takes them. Without any, only what the service itself shows is checked.
    ignore : list of str
        What to leave out of both the findings and `unchecked`: a code, `"code:node"`, or `"*:node"` for all that
        is said of one node.

    Returns
    -------
    Findings
        A list of `Finding`, in the order of their codes. Its `unchecked` says what could not be checked.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    >>> wrong = ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit")
    >>> [finding.code for finding in ge.lint(wrong, ships, ignore=["fence-skipped:Filter"])]
    ['starved-enter-exit', 'boundary-flapping']

    A filter that passes nothing is no fault, but nothing below it was checked:

    >>> findings = ge.lint(ge.Filter("SOG > 200") | ge.GeoTagger(counties), ships)
    >>> len(findings), set(findings.unchecked["node"])
    (0, {'GeoTagger'})
    """
    ignored = Ignored(ignore)
    ignored.warn_of_strangers([graph_of(service)])
    return findings_of(service, feeds, ignored)


class Ignored:
    """What `ignore=` names."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = (
            list(entries) if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]
        )
        self._pairs = {self._read(entry) for entry in self.entries}

    @staticmethod
    def _read(entry: object) -> tuple[str, str]:
        if not isinstance(entry, str):
            raise InputError(
                f'ignore takes a list of codes, such as ["fence-skipped"], and {entry!r} is none.'
            )
        code, _, node = (part.strip() for part in entry.partition(":"))
        if code not in RULES and not (code == EVERY_CODE and node):
            raise InputError(
                f"There is no code {code!r} to ignore.{did_you_mean(code, RULES)} The codes are {listed(RULES)}."
            )
        return code, node

    def covers(self, code: str, node: str = "") -> bool:
        return not self._pairs.isdisjoint({(code, ""), (code, node.strip()), (EVERY_CODE, node.strip())})

    def warn_of_strangers(self, graphs: Iterable[Graph]) -> None:
        known = [name.strip() for graph in graphs for name in (*graph.nodes, *graph.outputs)]
        for node in sorted({node for _, node in self._pairs} - {"", *known}):
            warn(f"There is no node {node!r} to ignore.{did_you_mean(node, known)}")


def findings_of(service: Any, feeds: tuple[Any, ...], ignored: Ignored) -> Findings:
    context = RuleContext(service, feeds)
    nodes = context.graph.nodes
    if feeds:
        _play(context)
    findings, unchecked, said = [], [], set()
    for code, rule in RULES.items():
        for name, node in () if ignored.covers(code) else nodes.items():
            try:
                fault = rule.check(context, name, node)
            except Unchecked as reason:
                unchecked.append(NotChecked(code, name, str(reason)))
                continue
            if fault is None or (fault.is_shared and fault.cause in said):
                continue
            said.add(fault.cause)
            if not ignored.covers(code, name):
                context.reported.add((code, name))
                findings.append(_finding(context, code, name, fault, service, feeds))
    unchecked += _otherwise_unchecked(context, {row.node for row in unchecked})
    unchecked = [row for row in unchecked if not ignored.covers(row.code, row.node)]
    return Findings(
        findings,
        unchecked=unchecked,
        service=service,
        feeds=feeds,
        ignored=ignored.entries,
        stop=context.stop,
    )


def _play(context: RuleContext) -> None:
    """A service that lacks a tag cannot be played, and that is then the finding."""

    def lacks_a_tag() -> bool:
        return any(missing_tag.removers_of(context, name) for name in context.graph.nodes)

    try:
        if not lacks_a_tag():
            context.play()
    except InputError as error:
        context.failure = str(error)
        if not lacks_a_tag():
            raise


def _finding(
    context: RuleContext, code: str, name: str, fault: Fault, service: Any, feeds: tuple[Any, ...]
) -> Finding:
    fixed = None if fault.fixed is None else rebuilt(fault.fixed, service)
    if fixed is not None and context.is_whole and not _fits(context, fixed):
        fixed = None
    positions, in_words = united([np.asarray(fault.positions, np.int64)]), fault.measure
    is_playable, outputs, harm = context.is_whole, None, None
    if fixed is not None and is_playable and fault.terms is not None:
        assert context.playback is not None
        try:
            replay = context.playback_of(graph_of(fixed))
        except (
            Exception
        ) as error:  # The fix lets events through to a placeholder, or to a user's code that fails.
            is_playable, in_words = False, f"{in_words} The fix cannot be replayed ({error}).".lstrip()
        else:
            outputs = by_output(context.playback, replay)
            harm = Harm(outputs, fault.terms)
            positions, in_words = positions if len(positions) else harm.positions, str(harm)
    message = " ".join(filter(None, [fault.cause, in_words, fault.advice]))
    return Finding(
        code,
        name,
        message,
        positions.tolist(),
        fixed,
        service,
        feeds,
        _severity=RULES[code].severity,
        _culprits=fault.culprits or [name],
        _cause=fault.cause,
        _harm_in_words=in_words,
        _advice=fault.advice,
        _harm=len(positions) if harm is None else harm.count,
        _is_playable=is_playable,
        _differences=outputs,
    )


def _fits(context: RuleContext, fixed: Any) -> bool:
    assert context.timeline is not None
    try:
        graph_of(fixed).definitions_sent(context.timeline.definitions, guess=False)
    except InputError:  # A node was moved away from a field that it needs.
        return False
    return True


def _otherwise_unchecked(context: RuleContext, listed_nodes: set[str]) -> Iterator[NotChecked]:
    """Placeholders, and the nodes and outputs that no event reached although no rule missed them."""
    graph = context.graph
    for name, node in graph.nodes.items():
        if node.traits.is_placeholder:
            yield NotChecked(EVERY_CODE, name, f"It is a placeholder ({node.caption()}).")
        elif context.timeline is not None and name not in listed_nodes:
            try:
                context.require_events(name)
            except Unchecked as reason:
                yield NotChecked("dead-branch", name, str(reason))
    for output, links in graph.outputs.items() if context.is_whole else ():
        assert context.playback is not None
        is_explained = any(
            not context.reached(str(link.node)) or ("dead-branch", link.node) in context.reported
            for link in links
        )
        if not len(context.playback.outputs[output]) and not is_explained:
            yield NotChecked(
                "dead-branch", output, f"No event got this far: {context.why_nothing_along(links)}."
            )
