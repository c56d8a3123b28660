"""The command replay: it writes a service's outputs, or compares them with an earlier run's or a server's."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geoevent_nb as ge

from ..io.files.replacing import free_name
from ..io.files.scratch import scratch_in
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
    name, inputs = str(service.name), files_read(options)
    if out:
        _write_outputs(
            service, feeds_of(config, [name], options, chunked=True)[name], out, suffix, set(inputs)
        )
    if not expect:
        return 0
    feeds = feeds_of(config, [name], options)[
        name
    ]  # A comparison names each row's cause, so it needs them whole.
    if is_from_server(expect, feeds, inputs):
        return _compare_with_server([each.expectation for each in expected_of(service, feeds)], expect)
    return _compare(ge.replay(service, *feeds), expect, suffix, inputs)


def _write_outputs(service: Any, feeds: Sequence[Any], out: Path, suffix: str, taken: set[str]) -> None:
    """As `replay_files` does, but with one file for each output."""
    from ..io.writing import write_batches
    from ..runners.files.in_process import BATCH_SIZE, play_files
    from ..runners.files.inputs import warn_once_of_each
    from ..service.chain import graph_of

    with scratch_in(
        next(each for each in (out, *out.absolute().parents) if each.is_dir()), private=True
    ) as scratch:
        played = play_files(graph_of(service), feeds, scratch.new, BATCH_SIZE)
        warn_once_of_each(played.warnings)
        for file, (output, name) in _files_of(played.outputs, out, suffix, taken).items():
            parts = played.outputs[output][name]
            write_batches((part.read() for part in parts), file, suffix)
            say(f"{file}: {counted(played.sizes[output, name], 'event')}")


def _files_of(
    outputs: Mapping[str, Collection[str]], folder: Path, suffix: str, taken: set[str]
) -> dict[Path, tuple[str, str]]:
    """A file for each output, or for each of the definitions that it holds, with the names of both."""
    return {
        _free_file(folder, f"{output} - {name}" if len(names) > 1 else output, suffix, taken): (output, name)
        for output, names in outputs.items()
        for name in names
    }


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
    names = {output: run.definition_names(output) or [""] for output in run}
    files = {
        file: (output, name) if len(names[output]) > 1 else output
        for file, (output, name) in _files_of(names, folder, suffix, inputs).items()
    }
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
