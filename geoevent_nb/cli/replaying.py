"""The command replay: it writes a service's outputs, or compares them with an earlier run's or a server's."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geoevent_nb as ge

from ..io.files.replacing import free_name
from ..model.errors import InputError, counted, listed
from .exports import feeds_of, files_read, identity, open_export
from .printing import say

if TYPE_CHECKING:
    from ..config.expectation import Expectation
    from ..runners.run import Run

FORMATS = ("csv", "geojson", "parquet")


_DIFFERENCES_SHOWN = 100


def replay(options: argparse.Namespace) -> int:
    """Play a recording through one of an export's services. Write each output to a file, or compare it with one."""
    from ..config.expectation import expected_of, read_expectations
    from ..config.sent import is_from_server

    out, expect = (folder and folder.expanduser() for folder in (options.out, options.expect))
    if out is None and expect is None:
        raise InputError(
            "Give --out DIR to write the outputs, or --expect DIR to compare them with an earlier run's."
        )
    if out and expect and identity(out) == identity(expect):
        raise InputError("--out would overwrite the run that --expect compares with. Name another folder.")
    if Path(options.export).expanduser().is_dir():
        if out or not expect:
            raise InputError(
                "A hand-over has its outputs already. Give --expect DIR alone, with what the server sent."
            )
        return _compare_with_server(read_expectations(Path(options.export).expanduser()), expect)
    if not options.feed:
        raise InputError("Give --feed FILE, the recording to play.")
    suffix = options.format or (_format_in(expect, files_read(options)) if expect else "csv")
    config = open_export(options)
    if options.service is None and len(config.services) != 1:
        raise InputError(f"Choose one with --service. The export has {listed(config.services)}.")
    service = config.services[options.service or next(iter(config.services))]
    feeds = feeds_of(config, [str(service.name)], options)[str(service.name)]
    run = ge.replay(service, *feeds)
    for file, key in _files_of(run, out, suffix, files_read(options)).items() if out else ():
        ge.write_feed(run[key], file)
        say(f"{file}: {counted(len(run[key]), 'event')}")
    if expect and is_from_server(expect, feeds, files_read(options)):
        return _compare_with_server([each.expectation for each in expected_of(service, feeds)], expect)
    return _compare(run, expect, suffix, files_read(options)) if expect else 0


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
    return [file for file in sorted(folder.glob(f"*.{suffix}")) if identity(file) not in inputs]


def _format_in(folder: Path, inputs: set[str]) -> str:
    found = [suffix for suffix in FORMATS if _earlier_files(folder, suffix, inputs)]
    if len(found) > 1:
        raise InputError(f"{folder} has files of {listed(found)}. Choose one with --format.")
    return found[0] if found else "csv"


def _compare(run: Run, folder: Path, suffix: str, inputs: set[str]) -> int:
    from ..analysis.expected import differing_events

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
    from ..analysis.server_check import check_server

    checks = list(check_server(expectations, place))
    for check in checks:
        _say_differences(*check)
    return int(any(check.differences for check in checks))


def _say_differences(subject: str, lines: Sequence[str], remarks: Sequence[str] = ()) -> None:
    more = [f"and {len(lines) - _DIFFERENCES_SHOWN:,} more"] if len(lines) > _DIFFERENCES_SHOWN else []
    verdict = counted(len(lines), "difference") if lines else "as expected"
    say("\n  ".join([f"{subject}: {verdict}", *lines[:_DIFFERENCES_SHOWN], *more, *remarks]))


def _free_file(folder: Path, label: str, suffix: str, taken: set[str]) -> Path:
    """A label is the export's text, so it may not lead out of the folder, or onto a file of this run."""
    stems: list[str] = []
    while identity(file := folder / f"{free_name(label, stems)}.{suffix}") in taken or file.is_symlink():
        stems.append(file.stem)
    taken.add(identity(file))
    return file
