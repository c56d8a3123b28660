"""The command lint, and its reports in text and in JSON."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model.errors import InputError, counted
from .exports import feeds_of, files_read, identity, open_export
from .printing import say

if TYPE_CHECKING:
    from ..analysis.finding import Findings

REPORT_VERSION = 1


_POSITIONS_SHOWN = 10


def lint(options: argparse.Namespace) -> int:
    """Report mistakes in an export's services, and with a feed the events that they affect."""
    from ..analysis.lint import Ignored, judge
    from ..service.chain import graph_of

    ignored = Ignored(
        [code for each in options.ignore for code in ([each] if ":" in each else each.split(","))]
    )
    if options.html is not None and identity(options.html) in files_read(options):
        raise InputError(
            f"--html would overwrite {options.html}, which this command reads. Name another file."
        )
    config = open_export(options)
    names = [str(config.services[options.service].name)] if options.service else list(config.services)
    ignored.warn_of_strangers(map(graph_of, config.services.values()))
    feeds = feeds_of(config, names, options)
    results = {name: judge(config.services[name], tuple(feeds[name]), ignored.entries) for name in names}
    rows = config.unsupported.to_dict("records")
    unsupported = [row for row in rows if options.service in (None, row["service"])]
    if options.json:
        print(json.dumps(_json_report(results, unsupported, ignored.entries), indent=2))
    else:
        _print_report(results, [row for row in unsupported if not ignored.covers("*", row["node"])])
    unopened = {row["service"]: row["reason"] for row in unsupported if not row["node"]}
    if options.html is not None:
        from ..views.results.saved_report import save_report

        save_report(options.html, Path(options.export).name, list(results.values()), unopened)
    stops = [findings.stop for findings in results.values() if findings.stop is not None]
    for stop in stops:
        say(f"error: {stop}", sys.stderr)
    # A service that did not open, or could not be played to its end, must not look like a pass.
    if unopened or stops:
        return 2
    is_wrong = any(finding.fails_a_build for findings in results.values() for finding in findings)
    is_partial = any(
        row.fails_a_strict_build for findings in results.values() for row in findings.not_checked
    )
    return int(is_wrong or (options.strict and is_partial))


def _json_report(
    results: dict[str, Findings], unsupported: list[dict[str, Any]], ignored: list[str]
) -> dict[str, Any]:
    """Programs read this. Keys may be added within a version, but none may go or change its type."""
    findings = [
        {
            "service": name,
            "node": finding.node,
            "code": finding.code,
            "message": finding.message,
            "positions": finding.positions,
            "severity": finding.severity,
            "changes": None
            if finding.changes is None
            else {
                kind: int((finding.changes["difference"] == kind).sum())
                for kind in ("missing", "extra", "different")
            },
        }
        for name, found in results.items()
        for finding in found
    ]
    unchecked = [
        {"service": name, **row._asdict()} for name, found in results.items() for row in found.not_checked
    ]
    return {
        "version": REPORT_VERSION,
        "findings": findings,
        "unsupported": unsupported,
        "unchecked": unchecked,
        "ignored": ignored,
    }


def _print_report(results: dict[str, Findings], unsupported: list[dict[str, Any]]) -> None:
    from ..analysis.words import first_few

    findings = [(name, finding) for name, found in results.items() for finding in found]
    for name, finding in sorted(findings, key=lambda pair: pair[1].rank):
        say(f"{name} > {finding.node}: {finding.code}\n  {finding.message}")
        if finding.positions:
            say(f"  Events, counted from 0: {first_few(finding.positions, _POSITIONS_SHOWN)}")
    for row in unsupported:
        say(f"{row['service']} > {row['node'] or row['processor']}: not checked. {row['reason']}")
    placeholders = {(row["service"], row["node"]) for row in unsupported}
    for name, found in results.items():
        for reason, nodes in found.by_reason().items():
            lines = [
                f"  {node}: {', '.join(codes)}"
                for node, codes in nodes.items()
                if (name, node) not in placeholders
            ]
            if lines:
                say("\n".join([f"{name}: not checked. {reason}", *lines]))
    is_partial = unsupported or any(found.not_checked for found in results.values())
    caveat = ", but not everything was checked" if is_partial else ""
    say(f"{counted(len(findings), 'finding')} in {counted(len(results), 'service')}{caveat}.")
    if any(found.remembers for found in results.values()):
        say("Some nodes remember earlier events. geoevent-nb stress shows what a restart or a stall costs.")
