"""The command line: geoevent-nb lessons, lab, lint and replay.

The exit status is 0 for success, 1 when lint has findings or a replay is not as expected, and 2 for an error.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import importlib.util
import json
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import geoevent_nb as ge

from .io.files.bundled import bundled
from .io.files.replacing import free_name, replacing_file
from .model.errors import GeoEventError, InputError, counted, listed

if TYPE_CHECKING:
    from .analysis.finding import Findings
    from .config.expectation import Expectation
    from .config.reader import Config
    from .runners.run import Run

REPORT_VERSION = 1
_POSITIONS_SHOWN = 10
_DIFFERENCES_SHOWN = 100
_FORMATS = ("csv", "geojson", "parquet")
_FEED_OPTIONS = {
    "encoding": "the feed's encoding, if not UTF-8",
    "decimal": "the decimal mark of its numbers, if it is a comma",
    "tz": "the zone of times that name none, if not UTC",
    "time_format": "how times are written, such as 'day first', if not as the input expects",
    "every": "the gap between events that have no time, such as 1s",
    "time": "the column of times, if the definition tags none or another",
    "track_id": "the column of track ids, likewise",
    "x": "the column of longitudes or eastings",
    "y": "the column of latitudes or northings",
    "crs": "the coordinates' system, such as 3857, if not as the input expects",
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = list(sys.argv[1:] if arguments is None else arguments)
    # From its first option on, what follows `lab` is JupyterLab's.
    theirs = (at for at, word in enumerate(given) if word.startswith("-") and word not in ("-h", "--help"))
    cut = next(theirs, len(given)) if given[:1] == ["lab"] else len(given)
    options = parser.parse_args(given[:cut], argparse.Namespace(rest=given[cut:]))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *where: _say(f"warning: {message}", sys.stderr)
        try:
            return int(options.run(options))
        except (GeoEventError, OSError) as error:
            _say(f"error: {error}", sys.stderr)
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

    command("lessons", _lessons).add_argument("folder", metavar="DIR", type=Path)
    command("lab", _lab).add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", default="geoevent-lessons"
    )
    lint, replay = command("lint", _lint), command("replay", _replay)
    repeated: dict[str, Any] = {"action": "append", "default": []}
    for each in (lint, replay):
        add = each.add_argument
        also = ", or a saved hand-over's folder" if each is replay else ""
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
        for option, meaning in _FEED_OPTIONS.items():
            add(f"--{option.replace('_', '-')}", help=meaning)
    lint.add_argument("--json", action="store_true", help="print the report as JSON")
    lint.add_argument(
        "--html", metavar="FILE", type=Path, help="also save it as one page, with a stepper on each finding"
    )
    lint.add_argument(
        "--ignore", metavar="CODE[:NODE]", help="leave this out; *:NODE is all at a node", **repeated
    )
    lint.add_argument("--strict", action="store_true", help="also fail if anything could not be checked")
    replay.add_argument("--out", metavar="DIR", type=Path, help="gets a file for each output")
    replay.add_argument(
        "--expect", metavar="DIR", type=Path, help="an earlier run's --out, or what a real server sent"
    )
    replay.add_argument("--format", choices=_FORMATS, help="by default csv, or that of the files in --expect")
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any) -> None:
        print(importlib.metadata.version("geoevent-nb"))
        parser.exit()


def _lessons(options: argparse.Namespace) -> int:
    """Copy the lessons to a folder, overwriting nothing."""
    _copy_lessons(options.folder.expanduser())
    return 0


def _copy_lessons(folder: Path) -> Path:
    """Lessons need the checks of their own edition, so beside another edition they get a subfolder."""
    source = bundled("notebooks")
    files = [file.relative_to(source) for file in sorted(source.rglob("*")) if file.is_file()]
    files = [file for file in files if not any(part.startswith((".", "__")) for part in file.parts)]
    if _edition(folder) != _edition(source) and any((folder / file).exists() for file in files):
        _say(f"The lessons in {folder} are of another edition, and stay as they are.")
        folder /= f"edition-{_edition(source)}"
    new = [file for file in files if not ((folder / file).exists() or (folder / file).is_symlink())]
    for file in new:
        with replacing_file(folder / file) as draft:
            shutil.copyfile(source / file, draft)
    kept = f", and kept your {len(files) - len(new)}" if len(new) < len(files) else ""
    _say(f"Copied {counted(len(new), 'file')} to {folder}{kept}.")
    return folder


def _edition(folder: Path) -> str:
    checks = folder / "lesson_checks.py"
    found = checks.is_file() and re.search(rb"^EDITION = (\d+)", checks.read_bytes(), re.MULTILINE)
    return found[1].decode() if found else "1"


def _lab(options: argparse.Namespace) -> int:
    """Copy the lessons and open the first in JupyterLab, which gets any other options."""
    if importlib.util.find_spec("jupyterlab") is None:
        raise InputError(f'JupyterLab is not installed. Run: "{sys.executable}" -m pip install jupyterlab')
    folder = _copy_lessons(options.folder.expanduser())
    first = min(bundled("notebooks").glob("01_*.ipynb")).name
    from jupyterlab.labapp import main as launch

    # In this process, so that Ctrl-C is Jupyter's to answer and it can stop its kernels.
    with contextlib.chdir(folder):
        launch([first, *options.rest])
    return 0


def _lint(options: argparse.Namespace) -> int:
    """Report mistakes in an export's services, and with a feed the events that they affect."""
    from .analysis.lint import Ignored, judge
    from .service.chain import graph_of

    ignored = Ignored(
        [code for each in options.ignore for code in ([each] if ":" in each else each.split(","))]
    )
    if options.html is not None and _identity(options.html) in _files_read(options):
        raise InputError(
            f"--html would overwrite {options.html}, which this command reads. Name another file."
        )
    config = _open(options)
    names = [str(config.services[options.service].name)] if options.service else list(config.services)
    ignored.warn_of_strangers(map(graph_of, config.services.values()))
    feeds = _feeds(config, names, options)
    results = {name: judge(config.services[name], tuple(feeds[name]), ignored.entries) for name in names}
    rows = config.unsupported.to_dict("records")
    unsupported = [row for row in rows if options.service in (None, row["service"])]
    if options.json:
        print(json.dumps(_json_report(results, unsupported, ignored.entries), indent=2))
    else:
        _print_report(results, [row for row in unsupported if not ignored.covers("*", row["node"])])
    unopened = {row["service"]: row["reason"] for row in unsupported if not row["node"]}
    if options.html is not None:
        from .views.results.saved_report import save_report

        save_report(options.html, Path(options.export).name, list(results.values()), unopened)
    stops = [findings.stop for findings in results.values() if findings.stop is not None]
    for stop in stops:
        _say(f"error: {stop}", sys.stderr)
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
    from .analysis.words import first_few

    findings = [(name, finding) for name, found in results.items() for finding in found]
    for name, finding in sorted(findings, key=lambda pair: pair[1].rank):
        _say(f"{name} > {finding.node}: {finding.code}\n  {finding.message}")
        if finding.positions:
            _say(f"  Events, counted from 0: {first_few(finding.positions, _POSITIONS_SHOWN)}")
    for row in unsupported:
        _say(f"{row['service']} > {row['node'] or row['processor']}: not checked. {row['reason']}")
    placeholders = {(row["service"], row["node"]) for row in unsupported}
    for name, found in results.items():
        for reason, nodes in found.by_reason().items():
            lines = [
                f"  {node}: {', '.join(codes)}"
                for node, codes in nodes.items()
                if (name, node) not in placeholders
            ]
            if lines:
                _say("\n".join([f"{name}: not checked. {reason}", *lines]))
    is_partial = unsupported or any(found.not_checked for found in results.values())
    caveat = ", but not everything was checked" if is_partial else ""
    _say(f"{counted(len(findings), 'finding')} in {counted(len(results), 'service')}{caveat}.")


def _replay(options: argparse.Namespace) -> int:
    """Play a recording through one of an export's services. Write each output to a file, or compare it with one."""
    from .config.expectation import expected_of, read_expectations
    from .config.sent import is_from_server

    out, expect = (folder and folder.expanduser() for folder in (options.out, options.expect))
    if out is None and expect is None:
        raise InputError(
            "Give --out DIR to write the outputs, or --expect DIR to compare them with an earlier run's."
        )
    if out and expect and _identity(out) == _identity(expect):
        raise InputError("--out would overwrite the run that --expect compares with. Name another folder.")
    if Path(options.export).expanduser().is_dir():
        if out or not expect:
            raise InputError(
                "A hand-over has its outputs already. Give --expect DIR alone, with what the server sent."
            )
        return _compare_with_server(read_expectations(Path(options.export).expanduser()), expect)
    if not options.feed:
        raise InputError("Give --feed FILE, the recording to play.")
    suffix = options.format or (_format_in(expect, _files_read(options)) if expect else "csv")
    config = _open(options)
    if options.service is None and len(config.services) != 1:
        raise InputError(f"Choose one with --service. The export has {listed(config.services)}.")
    service = config.services[options.service or next(iter(config.services))]
    feeds = _feeds(config, [str(service.name)], options)[str(service.name)]
    run = ge.replay(service, *feeds)
    for file, key in _files_of(run, out, suffix, _files_read(options)).items() if out else ():
        ge.write_feed(run[key], file)
        _say(f"{file}: {counted(len(run[key]), 'event')}")
    if expect and is_from_server(expect, feeds, _files_read(options)):
        return _compare_with_server([each.expectation for each in expected_of(service, feeds)], expect)
    return _compare(run, expect, suffix, _files_read(options)) if expect else 0


def _files_of(run: Run, folder: Path, suffix: str, taken: set[str]) -> dict[Path, Any]:
    """A file for each output, or for each of its definitions, with the key that gives its events."""
    files: dict[Path, Any] = {}
    for output in run:
        names = run.definition_names(output)
        parts = (
            {f"{output} - {name}": (output, name) for name in names} if len(names) > 1 else {output: output}
        )
        files |= {_free_file(folder, label, suffix, taken): key for label, key in parts.items()}
    return files


def _earlier_files(folder: Path, suffix: str, inputs: set[str]) -> list[Path]:
    return [file for file in sorted(folder.glob(f"*.{suffix}")) if _identity(file) not in inputs]


def _format_in(folder: Path, inputs: set[str]) -> str:
    found = [suffix for suffix in _FORMATS if _earlier_files(folder, suffix, inputs)]
    if len(found) > 1:
        raise InputError(f"{folder} has files of {listed(found)}. Choose one with --format.")
    return found[0] if found else "csv"


def _compare(run: Run, folder: Path, suffix: str, inputs: set[str]) -> int:
    from .analysis.expected import differing_events

    earlier = _earlier_files(folder, suffix, inputs)
    if not earlier:
        raise InputError(f"{folder} has no .{suffix} files of an earlier run. Write them first, with --out.")
    files = _files_of(run, folder, suffix, inputs)
    differences = {file: ["no output has this file now"] for file in earlier if file not in files}
    with tempfile.TemporaryDirectory() as scratch:
        for file, key in files.items():
            if file not in earlier:
                differences[file] = [
                    f"the earlier run has no such file, and this one has {counted(len(run[key]), 'event')}"
                ]
                continue
            ge.write_feed(run[key], written := Path(scratch, file.name))
            track = ge.definition_of(run[key]).tags.get("TRACK_ID")
            differences[file] = differing_events(file, written, track, run.sources(key))
    for file, lines in differences.items():
        _say_differences(str(file), lines)
    return int(any(differences.values()))


def _compare_with_server(expectations: Sequence[Expectation], place: Path) -> int:
    from .analysis.server_check import check_server

    checks = list(check_server(expectations, place))
    for check in checks:
        _say_differences(*check)
    return int(any(check.differences for check in checks))


def _say_differences(subject: str, lines: Sequence[str], remarks: Sequence[str] = ()) -> None:
    more = [f"and {len(lines) - _DIFFERENCES_SHOWN:,} more"] if len(lines) > _DIFFERENCES_SHOWN else []
    verdict = counted(len(lines), "difference") if lines else "as expected"
    _say("\n  ".join([f"{subject}: {verdict}", *lines[:_DIFFERENCES_SHOWN], *more, *remarks]))


def _files_read(options: argparse.Namespace) -> set[str]:
    named = (*options.feed, *options.geofences, *options.layer)
    return {_identity(file) for file in (options.export, *(_pair(each)[1] for each in named))}


def _free_file(folder: Path, label: str, suffix: str, taken: set[str]) -> Path:
    """A label is the export's text, so it may not lead out of the folder, or onto a file of this run."""
    stems: list[str] = []
    while _identity(file := folder / f"{free_name(label, stems)}.{suffix}") in taken or file.is_symlink():
        stems.append(file.stem)
    taken.add(_identity(file))
    return file


def _identity(file: str | Path) -> str:
    return str(Path(file).expanduser().resolve()).casefold()


def _open(options: argparse.Namespace) -> Config:
    fences = [
        file if category is None else ge.read_geofences(file, category=category)
        for category, file in map(_pair, options.geofences)
    ]
    layers = {name or Path(file).name: ge.FeatureTable(file) for name, file in map(_pair, options.layer)}
    config = ge.read_config(
        options.export,
        geofences=fences,
        layers=layers,
        pass_through=options.pass_through,
        outputs=options.outputs,
        tz=options.server_tz,
    )
    if not config.services and config.unsupported.empty:
        raise InputError(f"{options.export} holds definitions and no service. Export the services too.")
    return config


def _feeds(config: Config, services: Sequence[str], options: argparse.Namespace) -> dict[str, list[Any]]:
    """For each service, the feeds of its own inputs."""
    reading = {option: value for option in _FEED_OPTIONS if (value := getattr(options, option))}
    inputs = [each for name in services for each in config.inputs_of[name]]
    feeds: dict[str, list[Any]] = {name: [] for name in services}
    for label, file in map(_pair, options.feed):
        try:
            settings = config.input_among(label, inputs)
        except InputError as error:
            raise InputError(f"{error} Write --feed INPUT=FILE.") from None
        found = config.read_feeds(file, settings, reading)
        for name in services:
            feeds[name] += found if settings in config.inputs_of[name] else ()
    return feeds


def _pair(argument: str) -> tuple[str | None, str]:
    """NAME=FILE, unless the whole of it is a file."""
    name, equals, file = argument.partition("=")
    return (name, file) if equals and not Path(argument).exists() else (None, argument)


def _say(text: str, stream: TextIO | None = None) -> None:
    """A label may hold control characters, or letters that a Windows pipe cannot encode."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


if __name__ == "__main__":
    sys.exit(main())
