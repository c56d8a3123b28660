"""A file of NMEA 0183 or raw AIS: how it is known, and its fixes as a table."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from ...model.errors import InputError, listed, warn
from ...schema.cells import first_values
from ...schema.origin import Origin, describe_lines
from .log_lines import content_lines, is_table
from .nmea import AIS, AIS_TYPES, LEAST_FIELDS, NMEA, SENTENCE, Sentences, is_sentence
from .nmea_devices import device_of, unit_ids
from .records import Record, frame_of
from .table import BadSentence, Request, Table

_RESAVED = re.compile(r'[$!][A-Z]{2}([A-Z]{3})"?([;\t])(?:[^;\t]*\2){4}.*\*[0-9A-F]{2}')


def is_log(lines: Sequence[str]) -> bool:
    """Whether the first lines are sentences, and not a table that has a column of them."""
    lines = content_lines(lines)
    sentences = [found for line in lines if (found := SENTENCE.search(line))]
    if not any(found[1][2:] in (*AIS_TYPES, *LEAST_FIELDS, "GSV") for found in sentences):
        return False
    # A phone's log has a few among its raw measurements.
    are_many = len(sentences) * 2 >= len(lines) or any(found[2] for found in sentences)
    before = [*takewhile(lambda line: not is_sentence(line), lines)]
    return are_many and not is_table(before, SENTENCE.sub(" ", sentences[0].string))


def refuse_resaved(lines: Sequence[str], source: str) -> None:
    """A spreadsheet also drops zeros and quotes values, so putting the commas back would not mend it."""
    lines = content_lines(lines)[:50]
    found = [found for line in lines if (found := _RESAVED.search(line))]
    if len(found) * 2 > len(lines):
        is_ais = any(each[1] in AIS_TYPES for each in found)
        raise InputError(
            f"{source} is {'a raw AIS' if is_ais else 'an NMEA 0183'} log with "
            f"{'semicolons' if found[0][2] == ';' else 'tabs'} in place of its commas, as a spreadsheet saves it. "
            "Read the log as the receiver wrote it."
        )


def warn_of_sentences(frame: pd.DataFrame, source: str) -> None:
    """For a table with no position, since its sentences may hold one."""
    for name, column in frame.items():
        cells = first_values(column, 9) if column.dtype.kind == "O" else []
        kinds = {found[1][2:] for cell in cells if (found := SENTENCE.search(str(cell)))}
        if kinds & {*AIS_TYPES, *LEAST_FIELDS}:
            layer = NMEA if kinds.isdisjoint(AIS_TYPES) else AIS
            warn(
                f"{source} has no position, but {name!r} holds {layer} sentences. "
                f"To decode them, pass layer={layer!r}; to keep the table, geometry=False."
            )
            return


def read_sentences(lines: Iterable[str], request: Request, source: str) -> Table:
    """A log's fixes. The track of a receiver that the lines do not name is the file."""
    device = device_of(source) if request.feed else "GPS"
    units = unit_ids(lines := list(lines))
    sentences = Sentences(device, request.layer, day=request.day, units=set(units))
    fixes, bad = [], []
    for number, line in enumerate(lines, 1):
        try:
            fixes += sentences.read(line, line_number=number)
        except BadSentence:
            bad.append(number)
    fixes += sentences.finish()
    ships, own = ([fix for fix in fixes if key in fix] for key in ("mmsi", "device"))
    positions, own = len(own), [fix for fix in own if "course" in fix] or own
    format, records = (AIS, ships) if len(ships) > len(own) else (NMEA, own)
    notes = list(_left_out(bad, sentences.unfinished, source))
    if not records:
        raise InputError(
            " ".join(
                [f"{source} has no NMEA position (RMC, GGA, GNS or GLL) and no AIS position report.", *notes]
            )
            + " If it is not UTF-8 text, pass encoding=."
        )
    if positions > len(own):
        notes.append(
            f"Left out {positions - len(own):,} positions of {source} from before its first RMC sentence."
        )
    if format == NMEA and sentences.without_rmc:
        notes.append(
            f"Left out the positions of {listed(sentences.without_rmc, 5)} in {source}, which send no RMC "
            "sentence as the others do. Put their lines in a file of their own."
        )
    if ships and own:
        notes.append(
            f"{source} holds {len(ships):,} AIS reports and {len(own):,} fixes of its own receiver. "
            f"It is read as {format}. Choose with layer='AIS' or layer='NMEA'."
        )
    origin = Origin([source], "line", np.array([fix.pop("line_number") for fix in records]))
    doubts = {}
    hints = {}
    if format == AIS and request.feed and (epoch := _unchanging_number(records)):
        hints["time"] = "time"
        doubts["time"] = (
            f"Every report in {source} has {epoch} beside it, which is read as its time. "
            "If that is a receiver's id, pass time=False and every=; if not, time='time'."
        )
    if format == AIS and request.day:
        _add_dates(records, request.day)
    elif format == NMEA:
        records, origin = _of_receivers(records, origin, device, notes)
        devices = list(dict.fromkeys(record["device"] for record in records))
        # As a clock does in a log that was played back fast.
        only_rise = units and units[0][:3] == units[-1][:3] < "2" and units == sorted(units)
        if len(devices) > 1 and (re.search("[ :]", devices[0]) or only_rise):
            hints["track_id"] = "device"
            doubts["track_id"] = (
                f"The words beside the sentences in {source} make {len(devices):,} tracks: {listed(devices, 3)}. "
                "If they are devices, pass track_id='device'; if not, track_id=False."
            )
        if "T" not in records[0]["time"]:
            doubts["start"] = (
                f"{source} has times of day and no date, which only RMC and ZDA sentences give. "
                "Pass the day in UTC, such as start='2024-05-23'."
            )
    for note in notes:
        request.warn(note)
    frame = frame_of(records, request, origin)
    if format == AIS and request.feed:
        frame = frame.dropna(axis="columns", how="all")
    return Table(frame, origin, "NMEA 0183" if format == NMEA else AIS, hints=hints, doubts=doubts)


def _unchanging_number(reports: list[Record]) -> str | None:
    """The one epoch of all the reports, though a ship reports twice."""
    time, *others = {report.get("time", "") for report in reports}
    repeats = len({report["mmsi"] for report in reports}) < len(reports)
    return time if repeats and not others and time.isdecimal() else None


def _add_dates(reports: list[Record], day: dt.date) -> None:
    """For a logger's stamps that are times of day. A log is in order, so a long step back is midnight."""
    last_hour = 0
    for report in reports:
        if clock := re.fullmatch(r"(\d\d?):[^M]*", report.get("time", "")):
            day += dt.timedelta(days=last_hour - int(clock[1]) > 12)
            report["time"], last_hour = f"{day} {clock[0]}", int(clock[1])


def _left_out(bad: list[int], unfinished: int, source: str) -> Iterator[str]:
    if bad:
        yield f"Left out {describe_lines(source, bad)} with a wrong checksum, or a sentence that is not whole."
    if unfinished:
        yield f"Left out {unfinished:,} AIS message{'s' * (unfinished > 1)} of {source} whose last part never came."


def _of_receivers(
    records: list[Record], origin: Origin, device: str, notes: list[str]
) -> tuple[list[Record], Origin]:
    """Without the rows from before the first fix, whose dates are those of a clock that is not yet set."""
    labels = Counter(record["device"] for record in records)
    is_counter = len(labels) > len(records) * 0.9 and all(
        label.isdecimal() and len(label) < 9 for label in labels
    )
    if is_counter or labels[device] * 2 > len(records):  # What stands beside the sentences is no name.
        for record in records:
            record["device"] = device
    void = np.array([record["lon"] is None for record in records])
    early = np.arange(len(records)) < void.argmin()
    if early.any():
        notes.append(f"Left out {origin.describe(early)} from before the receiver's first fix.")
    if (void & ~early).any():
        notes.append(
            f"The receiver had no fix in {origin.describe(void & ~early)}. The geometry is null there."
        )
    return records[int(early.sum()) :], origin.take(~early)
