"""A file of NMEA 0183 or raw AIS: how it is known, its reports as a table, and whose they are."""

from __future__ import annotations

import datetime as dt
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise, takewhile
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from ...model.errors import InputError, counted, listed, warn
from ...schema.cells import first_values
from ...schema.origin import Origin, describe_lines
from .log_lines import content_lines, is_table, refuse_other_logs
from .nmea import AIS, AIS_TYPES, LEAST_FIELDS, NMEA, SENTENCE, BadSentence, Sentences, is_sentence
from .records import Record, table_of
from .table import Content, Request, Table

_DATE = re.compile(
    r"[\W_]*(?<!\d)(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1[0-3]\d(?:[T_ -]?\d\d(?:[-_.:]?\d\d){1,2}Z?)?(?!\d)"
)
_CLOCK = re.compile(r"(?:RMC|GGA|GNS|ZDA|GLL(?:,[^,]*){4}),(\d\d)(\d\d)(\d\d)")
_LONG_NUMBER = re.compile(r"(?<![\w.])(?<!c:)\d{10,19}(?![\w.])")
_DAY, _LONGEST_DELAY = 86_400, 300  # Seconds.
_MERGED = (
    "{} cover the same time, and are read as one track. If they are from two receivers, put those in the files' "
    "names; if not, pass track_id='device'."
)
_SPLIT = (
    "{} are read as two tracks, though one follows the other. If they are from one receiver, pass track_id=False; "
    "if not, track_id='device'."
)


def is_asked_for(source: Content, request: Request) -> bool:
    return (request.layer or "").upper() in (AIS, NMEA) and any(map(is_sentence, source.lines))


def is_log(source: Content, request: Request) -> bool:
    """Whether the first lines are sentences, and not a table that has a column of them."""
    lines = [] if request.columns else content_lines(source.lines, 500)
    sentences = [found for line in lines if (found := SENTENCE.search(line))]
    if not any(found[1][2:] in (*AIS_TYPES, *LEAST_FIELDS, "GSV") for found in sentences):
        return False
    # A phone's log has a few among its raw measurements.
    are_many = len(sentences) * 2 >= len(lines) or any(found[2] for found in sentences)
    before = [*takewhile(lambda line: not is_sentence(line), lines)]
    return are_many and not is_table(before, SENTENCE.sub(" ", sentences[0].string))


def warn_of_sentences(frame: pd.DataFrame, source: str) -> None:
    """For a table with no location, since its sentences may hold one."""
    for name, column in frame.items():
        cells = first_values(column, 9) if column.dtype.kind == "O" else []
        kinds = {found[1][2:] for cell in cells if (found := SENTENCE.search(str(cell)))}
        if kinds & {*AIS_TYPES, *LEAST_FIELDS}:
            layer = NMEA if kinds.isdisjoint(AIS_TYPES) else AIS
            warn(
                f"{source} has no location, but {name!r} holds {layer} sentences. "
                f"To decode them, pass layer={layer!r}; to keep the table, geometry=False."
            )
            return


def read_sentences(log: Content, request: Request) -> Iterator[Table]:
    """A log's reports. The track of a receiver that the lines do not name is the file."""
    source, device = log.name, _device_of(log.name) if request.feed else "GPS"
    refuse_other_logs(log.lines, source)
    lines = log.text("replace").split("\n")  # A receiver mixes noise with its sentences.
    units = unit_ids(lines)
    ships, own = _reports(lines, Sentences(device, request.layer, day=request.day, units=set(units)), source)
    format, records = (AIS, ships) if len(ships) > len(own) else (NMEA, own)
    if ships and own:
        warn(
            f"{source} holds {len(ships):,} AIS reports and {len(own):,} of its own receiver. "
            f"It is read as {format}. Choose with layer='AIS' or layer='NMEA'."
        )
    origin = Origin([source], "line", np.array([report.pop("line_number") for report in records], np.int64))
    if format == NMEA:
        yield _of_receivers(records, origin, request, device, units)
    else:
        _check_ships_times(records, request, source)
        table = table_of(records, origin, AIS)
        told = {name: held for name, held in table.columns.items() if held.count(None) < len(held)}
        yield replace(table, columns=told) if request.feed else table


def _reports(lines: list[str], sentences: Sentences, source: str) -> tuple[list[Record], list[Record]]:
    """Those of ships, and those of receivers."""
    reports, bad = [], []
    for number, line in enumerate(lines, 1):
        try:
            reports += sentences.read(line, line_number=number)
        except BadSentence:
            bad.append(number)
    reports = sorted(reports + sentences.finish(), key=itemgetter("line_number"))
    notes, cut = [], sentences.unfinished
    if bad:
        notes.append(f"Left out {describe_lines(source, bad)} with a wrong checksum or a broken sentence.")
    if cut:
        notes.append(f"Left out {counted(cut, 'AIS message')} of {source} whose last part never came.")
    if not reports:
        problem = f"{source} has no location in NMEA (RMC, GGA, GNS or GLL) or in AIS."
        raise InputError(" ".join([problem, *notes, "If it is not UTF-8 text, pass encoding=."]))
    for note in notes:
        warn(note)
    return [each for each in reports if "mmsi" in each], [each for each in reports if "device" in each]


def _check_ships_times(reports: list[Record], request: Request, source: str) -> None:
    """A logger's stamps that are times of day get their date. A log is in order, so a long step back is midnight."""
    day, last_hour = request.day, 0
    for report in reports:
        if day and (clock := re.fullmatch(r"(\d\d?):[^M]*", report.get("time", ""))):
            day += dt.timedelta(days=last_hour - int(clock[1]) > 12)
            report["time"], last_hour = f"{day} {clock[0]}", int(clock[1])
    time, *others = {report.get("time", "") for report in reports}
    if time.isdecimal() and not others and len({report["mmsi"] for report in reports}) < len(reports):
        request.doubt(
            "time",
            f"Every report in {source} has {time} beside it, which is read as its time. "
            "If that is a receiver's id, pass time=False and every=; if not, time='time'.",
        )


def _of_receivers(
    records: list[Record], origin: Origin, request: Request, device: str, units: list[str]
) -> Table:
    """Without the rows from before the first location, whose dates are those of a clock that is not yet set."""
    source, labels = origin.files[0], Counter(record["device"] for record in records)
    if "T" not in records[0]["time"]:
        raise InputError(
            f"{source} has times of day and no date, which only RMC and ZDA sentences give. "
            "Pass the day in UTC, such as start='2024-05-23'."
        )
    keep, void = np.ones(len(records), bool), np.array([record["lon"] is None for record in records])
    is_counter = len(labels) > len(records) * 0.9 and all(re.fullmatch(r"\d{1,8}", each) for each in labels)
    # As a clock does in a log that was played back fast.
    only_rise = units and units[0][:3] == units[-1][:3] < "2" and units == sorted(units)
    if is_counter or labels[device] * 2 > len(records):  # What stands beside the sentences is no name.
        records = [record | {"device": device} for record in records]
        if len(labels) > 1:  # So sentences of one instant were taken for those of two receivers.
            with_rmc = {record["time"] for record in records if "course" in record}
            keep = np.array(["course" in record or record["time"] not in with_rmc for record in records])
    elif len(labels) > 1 and (re.search("[ :]", records[0]["device"]) or only_rise):
        request.doubt(
            "track_id",
            f"The words beside the sentences in {source} make {len(labels):,} tracks: {listed(labels, 3)}. "
            "If they are devices, pass track_id='device'; if not, track_id=False.",
        )
    if (early := keep & (np.arange(len(records)) < void.argmin())).any():
        warn(f"Left out {origin.describe(early)} from before the receiver's first location.")
    if (later := keep & void & ~early).any():
        warn(f"The receiver had no location in {origin.describe(later)}. The geometry is null there.")
    return table_of(list(compress(records, keep & ~early)), origin.take(keep & ~early), "NMEA 0183")


def _device_of(source: str) -> str:
    """A file's name without its date, so that a receiver's daily files make one track."""
    return _DATE.sub("", Path(source).stem).strip("-_. ") or "GPS"


def unit_ids(lines: Iterable[str]) -> list[str]:
    """The long numbers beside the sentences that keep no time and so are no epochs, in the lines' order."""
    places: dict[int, list[tuple[str, int]]] = {}
    for line in lines:
        if _LONG_NUMBER.search(line) and (clock := _CLOCK.search(line)):
            second = int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
            for place, number in enumerate(_LONG_NUMBER.findall(SENTENCE.sub(" ", line))):
                places.setdefault(place, []).append((number, second))
    return [number for pairs in places.values() if not _keeps_time(pairs) for number, _ in pairs]


def _keeps_time(pairs: Sequence[tuple[str, int]]) -> bool:
    """A logger's clock agrees with the sentences' times of day, or at least runs on with them."""
    aheads = [int(number[:10]) - second for number, second in pairs]
    if statistics.median(min(ahead % _DAY, -ahead % _DAY) for ahead in aheads) < _LONGEST_DELAY:
        return True
    ticks = [
        a < b and int(b[:10]) - int(a[:10]) < (after - before) % _DAY + _LONGEST_DELAY
        for (a, before), (b, after) in pairwise(pairs)
        if before != after
    ]
    return sum(ticks) > len(ticks) * 0.75


def doubt_files(tables: Sequence[Table], request: Request) -> None:
    """Warn where the times in several logs speak against the tracks that their names make."""
    series: dict[str, list[tuple[str, str, str, str]]] = {}
    for table in tables:
        source, times = table.origin.files[0], table.columns.get("time", [])
        if table.format == "NMEA 0183" and set(table.columns["device"]) == {device := _device_of(source)}:
            series.setdefault(re.sub(r"\d", "", device), []).append((min(times), max(times), device, source))
    for logs in series.values():
        merged, split, are_at_once = "", "", False
        for (_, end, device, source), (start, _, later_device, later) in pairwise(sorted(logs)):
            are_at_once |= start <= end
            merged = merged or f"{source} and {later}" * (device == later_device and start < end)
            split = split or f"{source} and {later}" * (device != later_device)
        if merged or (split and not are_at_once):
            return request.doubt("track_id", _MERGED.format(merged) if merged else _SPLIT.format(split))
