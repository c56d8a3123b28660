"""The command stress, and its reports in text and in JSON."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model.errors import GeoEventError, InputError
from .exports import feeds_of, files_read, identity, open_export
from .printing import say

if TYPE_CHECKING:
    from ..analysis.stress.table import Stressed
    from ..analysis.stress.trying import BadDay

REPORT_VERSION = 1


class Limit(NamedTuple):
    """The most harm that passes: so many outputs, or so many in a hundred of an ordinary day's."""

    number: float
    is_percent: bool

    @classmethod
    def read(cls, text: str) -> Limit:
        if not re.fullmatch(r"\d+|\d+(\.\d+)?%", text := text.strip()):
            raise argparse.ArgumentTypeError(
                f"give a number of outputs or a share, such as 10 or 5%, not {text!r}"
            )
        return cls(float(text.removesuffix("%")), text.endswith("%"))

    def is_passed_by(self, day: BadDay, found: Stressed) -> bool:
        return day.harm > (self.number * found.sent / 100 if self.is_percent else self.number)


def stress(options: argparse.Namespace) -> int:
    """Replay an export's services through a restart, a stall, late events and more, and count the harm."""
    from ..analysis.stress.table import stressed
    from ..runners.stepping.playback import timeline_for
    from ..views.page import checked_path
    from ..views.results.stress import save_page

    if not options.feed:
        raise InputError("Give --feed FILE, the recording to play.")
    if options.html is not None and identity(str(checked_path(options.html))) in files_read(options):
        raise InputError(
            f"--html would overwrite {options.html}, which this command reads. Name another file."
        )
    config = open_export(options)
    names = [str(config.services[options.service].name)] if options.service else list(config.services)
    unopened = config.unsupported.to_dict("records") if options.service is None else []
    errors = {row["service"]: row["reason"] for row in unopened if not row["node"]}
    results, unfed = {}, {}
    for name, feeds in feeds_of(config, names, options).items():
        try:
            if feeds:
                results[name] = stressed(config.services[name], timeline_for(config.services[name], feeds))
            else:
                unfed[name] = "No feed was given for its inputs."
        except GeoEventError as error:
            errors[name] = str(error)
    limit: Limit | None = options.max_harm
    over = [
        (name, day)
        for name, found in results.items()
        for day in found.days
        if limit is not None and limit.is_passed_by(day, found)
    ]
    if options.json:
        print(json.dumps(_json_report(results, errors | unfed, over), indent=2))
    else:
        _print_report(results, unfed, over)
    if options.html is not None:
        save_page(options.html, Path(options.export).name, list(results.values()), errors | unfed)
    for name, reason in errors.items():
        say(f"error: {name} was not tried. {reason}", sys.stderr)
    return 2 if errors else int(bool(over))


def _print_report(
    results: dict[str, Stressed], unfed: dict[str, str], over: list[tuple[str, BadDay]]
) -> None:
    from ..views.results.stress import as_text

    for name, found in results.items():
        say(f"{name}\n{as_text(found, found.days, range(len(found.days)))}\n")
    for name, reason in unfed.items():
        say(f"{name}: not tried. {reason}")
    for name, day in over:
        harm = "makes it fail" if day.cost is None else f"harms {day.cost.harm:,} outputs"
        say(f"{name}: {day.name} {harm}, which is past --max-harm.")


def _json_report(
    results: dict[str, Stressed], untried: dict[str, str], over: list[tuple[str, BadDay]]
) -> dict[str, Any]:
    """Programs read this. Keys may be added within a version, but none may go or change its type."""
    rows = [
        {
            "service": name,
            "mishap": day.name,
            "ordinary": found.sent,
            **{each: getattr(day.cost, each, None) for each in ("sent", "missing", "extra", "different")},
            "failure": day.failure or None,
            "remedy": day.remedy and day.remedy.words,
            "price": day.remedy and day.remedy.price,
            "harm_with_remedy": day.remedy and day.remedy.left,
            "fails_the_build": any(day is each for _, each in over),
        }
        for name, found in results.items()
        for day in found.days
    ]
    not_tried = [{"service": name, "reason": reason} for name, reason in untried.items()]
    return {"version": REPORT_VERSION, "mishaps": rows, "untried": not_tried}
