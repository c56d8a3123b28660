"""The command line: geoevent-nb lessons, lab, page, lint, stress and replay.

The exit status is 0 for success, 1 when lint has findings, stress too much harm, or a replay is not as expected,
and 2 for an error.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geoevent_nb as ge

from ..model.errors import GeoEventError
from .course import lab, lessons, page
from .exports import FEED_OPTIONS
from .linting import lint
from .printing import say
from .replaying import FORMATS, replay
from .stressing import Limit, stress


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = list(sys.argv[1:] if arguments is None else arguments)
    # From its first option on, what follows `lab` is JupyterLab's.
    theirs = (at for at, word in enumerate(given) if word.startswith("-") and word not in ("-h", "--help"))
    cut = next(theirs, len(given)) if given[:1] == ["lab"] else len(given)
    options = parser.parse_args(given[:cut], argparse.Namespace(rest=given[cut:]))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *where: say(f"warning: {message}", sys.stderr)
        try:
            return int(options.run(options))
        except (GeoEventError, OSError) as error:
            say(f"error: {error}", sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="geoevent-nb", description=ge.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
        made.set_defaults(run=run)
        return made

    copying, paging = command("lessons", lessons), command("page", page)
    copying.add_argument("folder", metavar="DIR", type=Path)
    copying.add_argument(
        "--html", action="store_true", help="write them as pages that need no Python instead"
    )
    paging.add_argument("notebooks", metavar="NOTEBOOK", type=Path, nargs="+")
    paging.add_argument("--out", metavar="FILE", type=Path, help="the page, if not beside its notebook")
    command("lab", lab).add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", default="geoevent-lessons"
    )
    linting, stressing, replaying = (
        command("lint", lint),
        command("stress", stress),
        command("replay", replay),
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    for each in (linting, stressing, replaying):
        add = each.add_argument
        also = ", or a saved hand-over's folder" if each is replaying else ""
        add("export", metavar="EXPORT", help=f"a configuration exported from GeoEvent Manager{also}")
        add("--service", metavar="NAME", help="one of its services")
        add("--feed", metavar="[INPUT=]FILE", help="a recording", **repeated)
        add(
            "--geofences",
            metavar="[CATEGORY=]FILE",
            help="the category is the file's name by default",
            **repeated,
        )
        add("--layer", metavar="NAME=FILE", help="a table for an enricher", **repeated)
        add("--pass-through", action="store_true", help="send events unchanged through unsupported nodes")
        add("--outputs", action="store_true", help="also do what each output would, on paper")
        add("--server-tz", metavar="ZONE", help="the zone of the export's time templates, if not UTC")
        for option, meaning in FEED_OPTIONS.items():
            add(f"--{option.replace('_', '-')}", help=meaning)
    for each in (linting, stressing):
        each.add_argument("--json", action="store_true", help="print the report as JSON")
    stressing.add_argument("--html", metavar="FILE", type=Path, help="also save it as one page")
    stressing.add_argument(
        "--max-harm", metavar="N[%]", type=Limit.read, help="fail if a mishap harms more outputs than this"
    )
    linting.add_argument(
        "--html", metavar="FILE", type=Path, help="also save it as one page, with a stepper on each finding"
    )
    linting.add_argument(
        "--ignore", metavar="CODE[:NODE]", help="leave this out; *:NODE is all at a node", **repeated
    )
    linting.add_argument("--strict", action="store_true", help="also fail if anything could not be checked")
    replaying.add_argument("--out", metavar="DIR", type=Path, help="gets a file for each output")
    replaying.add_argument(
        "--expect", metavar="DIR", type=Path, help="an earlier run's --out, or what a real server sent"
    )
    replaying.add_argument(
        "--format", choices=FORMATS, help="by default csv, or that of the files in --expect"
    )
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any) -> None:
        print(importlib.metadata.version("geoevent-nb"))
        parser.exit()
