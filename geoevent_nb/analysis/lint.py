"""lint: replay a service, and run every rule over every node."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..model.errors import InputError, did_you_mean, listed, warn
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..service.graph import Graph
from .edits import Fix
from .fault import Fault
from .finding import EVERY_CODE, Finding, Findings, NotChecked
from .positions import united
from .rules import RULES, missing_tag
from .trial import Trial, Unchecked


def lint(service: Any, *feeds: Any, ignore: Iterable[str] = ()) -> Findings:
    """Find what a service gets wrong on some feeds, and a fix for each fault that was seen to work.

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
        A list of `Finding`, in the order of their codes. Its `fixed` has every fix applied, and its `unchecked` says
        what could not be checked.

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
    Ignored(ignore := _listed(ignore)).warn_of_strangers([graph_of(service)])
    findings = judge(service, feeds, ignore)
    for finding in findings:
        finding.fix  # noqa: B018  A message is complete, and a layer is not asked again, once lint has returned.
    return findings


def _listed(entries: Any) -> list[str]:
    return list(entries) if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]


class Ignored:
    """What `ignore=` names."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = _listed(entries)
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


def judge(service: Any, feeds: tuple[Any, ...] | Timeline, ignore: Iterable[str] = ()) -> Findings:
    """`lint`, but a finding's fix is tried only when it is asked for. The feeds may be given as their timeline."""
    if isinstance(feeds, Timeline):
        return _judged(graph_of(service), feeds, Ignored(ignore), service, ())
    return _judged(graph_of(service), Timeline(feeds) if feeds else None, Ignored(ignore), service, feeds)


def _judged(
    graph: Graph, timeline: Timeline | None, ignored: Ignored, service: Any, feeds: tuple[Any, ...]
) -> Findings:
    trial = _played(graph, timeline)
    found: list[Finding] = []
    unchecked: list[NotChecked] = []
    for code, rule in RULES.items():
        # A pitfall that is ignored still explains its rows, so that no general finding takes its place.
        if ignored.covers(code) and (rule.is_general or rule.severity in ("in the feed", "cost")):
            continue
        for name, node in graph.nodes.items():
            try:
                fault = rule.check(trial, name, node)
            except Unchecked as reason:
                unchecked.append(NotChecked(code, name, str(reason)))
                continue
            if fault is not None and (fault := _news(trial, code, fault, found)) is not None:
                found.append(Finding(code, name, fault, trial, service, feeds))
    return Findings(
        [finding for finding in found if not ignored.covers(finding.code, finding.node)],
        unchecked=[
            row for row in _all_unchecked(trial, unchecked, found) if not ignored.covers(row.code, row.node)
        ],
        service=service,
        feeds=feeds,
        ignored=ignored.entries,
        stop=trial.stop,
        timeline=timeline,
        find_fix=partial(_every_fix, timeline, ignored),
    )


def _played(graph: Graph, timeline: Timeline | None) -> Trial:
    """A service that lacks a tag cannot be played, and that is then the finding."""
    trial = Trial(graph, timeline)

    def lacks_a_tag() -> bool:
        return any(missing_tag.removers_of(trial, name) for name in graph.nodes)

    try:
        if timeline is not None and not lacks_a_tag():
            trial.play()
    except InputError as error:
        trial.failure = str(error)
        if not lacks_a_tag():
            raise
    return trial


def _news(trial: Trial, code: str, fault: Fault, found: list[Finding]) -> Fault | None:
    """The fault without what earlier findings have told, or None if that leaves nothing."""
    if fault.is_shared and any((each.code, each.cause) == (code, fault.cause) for each in found):
        return None
    if not RULES[code].is_general or not fault.harm:
        return fault
    explaining = [each for each in found if each.code != code and each.is_fault]
    is_explained = trial.mask(united(each.harm.affected for each in explaining))
    harm = fault.harm.only(lambda part: ~is_explained[part.positions])
    return replace(fault, harm=harm) if harm else None


def _every_fix(timeline: Timeline | None, ignored: Ignored, findings: Findings) -> Fix | None:
    """Apply the first fix, judge the result, and so on. Each code is fixed once at a node, so this ends."""
    whole, done = None, set()
    while finding := next(
        (each for each in findings if (each.code, each.node) not in done and each.fix), None
    ):
        assert finding.fix is not None
        done.add((finding.code, finding.node))
        whole = finding.fix if whole is None else finding.fix._replace(edits=whole.edits + finding.fix.edits)
        findings = _judged(whole.graph, timeline, ignored, findings.service, findings.feeds)
    return whole


def _all_unchecked(trial: Trial, rows: list[NotChecked], found: list[Finding]) -> Iterator[NotChecked]:
    """What the rules could not check, and what no event reached although no rule missed it."""
    named = [row for row in rows if not RULES[row.code].is_general]
    named += _unreached(trial, {row.node for row in named}, found)
    yield from named
    # The general checks look at most nodes, and would only say again why a node was not checked.
    said = {(row.node, row.reason) for row in named}
    placeholders = {row.node for row in named if row.code == EVERY_CODE}
    for row in rows:
        if (row.node, row.reason) not in said and row.node not in placeholders:
            said.add((row.node, row.reason))
            yield row


def _unreached(trial: Trial, listed_nodes: set[str], found: list[Finding]) -> Iterator[NotChecked]:
    for name, node in trial.graph.nodes.items():
        if node.traits.is_placeholder:
            yield NotChecked(EVERY_CODE, name, f"It is a placeholder ({node.caption()}).")
        elif trial.has_feed and name not in listed_nodes:
            try:
                trial.require_events(name)
            except Unchecked as reason:
                yield NotChecked("dead-branch", name, str(reason))
    dead = {each.node for each in found if each.code == "dead-branch"}
    harmed = {output for each in found for output in each.harm.harmed_outputs}
    for output, links in trial.graph.outputs.items() if trial.is_played and trial.stop is None else ():
        is_explained = output in harmed or any(
            not trial.reached(str(link.node)) or link.node in dead for link in links
        )
        if not len(trial.output(output)) and not is_explained:
            yield NotChecked(
                "dead-branch", output, f"No event got this far: {trial.why_nothing_along(links)}."
            )
