"""The events on which a real server's outputs differ from those that we expect of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..config.cells import cells_of
from ..config.expectation import Expectation
from ..config.sent import Record, files_by_output, records_in
from ..model.clock import CLOCK
from ..model.errors import counted, listed
from .expected import differing_rows


class Checked(NamedTuple):
    subject: str  # An output, or a file that belongs to none.
    differences: list[str]
    remarks: list[str]  # What was not compared, and why.


def check_server(expectations: Sequence[Expectation], place: Path) -> Iterator[Checked]:
    """`place` is the folder of files that the server's outputs wrote, or one such file."""
    outputs = list(dict.fromkeys(each.output for each in expectations))
    files = files_by_output(place, outputs)
    for file in files.get(None, ()):
        yield Checked(
            str(file), [f"no output has this file. Start its name with one of {listed(outputs)}"], []
        )
    for output in outputs:
        own = _by_fields([each for each in expectations if each.output == output])
        if output not in files and (count := sum(map(_count_certain, own))):
            yield Checked(
                output, [f"no file's name starts with this, and {counted(count, 'event')} should come"], []
            )
            continue
        checks = list(map(_check, own, records_in(files.get(output, []), own)))
        remarks = dict.fromkeys(line for each in checks for line in each.remarks)
        yield Checked(output, [line for each in checks for line in each.differences], list(remarks))


def _by_fields(expectations: Sequence[Expectation]) -> list[Expectation]:
    """Definitions with the same fields as one, since a file does not tell their events apart."""
    merged: dict[tuple[str, ...], Expectation] = {}
    for each in expectations:
        if (first := merged.get(key := tuple(each.fields))) is not None:
            each = replace(
                first,
                events=first.events + each.events,
                positions=first.positions + each.positions,
                uncertain=first.uncertain + each.uncertain,
            )
        merged[key] = each
    return list(merged.values())


def _count_certain(expectation: Expectation) -> int:
    uncertain = set(map(tuple, expectation.uncertain))
    return sum(tuple(event) not in uncertain for event in expectation.events)


def _check(expectation: Expectation, records: Sequence[Record]) -> Checked:
    # The server's JSON leaves out a null.
    cells = {
        field: cells_of([record.get(field) for record in records], expectation.fields[field])
        for field in expectation.compared
    }
    theirs = pd.DataFrame(cells, index=range(len(records)), dtype=object)
    ours = pd.DataFrame(expectation.events, columns=expectation.compared, dtype=object)
    present = {field for record in records for field in record}
    absent = [field for field in ours if records and field not in present]
    differences = [f"the server's events lack the field {field!r}" for field in absent if ours[field].any()]
    uncertain = pd.DataFrame(expectation.uncertain, columns=expectation.compared, dtype=object)
    ours, theirs, uncertain = (each.drop(columns=absent) for each in (ours, theirs, uncertain))
    is_ours_firm, is_theirs_firm = (~_is_among(each, uncertain) for each in (ours, theirs))
    ours, theirs = (_timed(each, expectation.time) for each in (ours[is_ours_firm], theirs[is_theirs_firm]))
    # The server promises no order, so only what the events hold counts.
    ours, theirs = (each.sort_values(list(each)) for each in (ours, theirs))
    positions = np.array(expectation.positions, np.int64)[ours.index.to_numpy(np.intp)]
    differences += differing_rows(
        ours, theirs, expectation.track, old_positions=positions, wording="should be {}, and is {}"
    )
    return Checked(expectation.output, differences, list(_remarks(expectation, len(ours), bool(differences))))


def _is_among(events: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    known = set(others.itertuples(index=False, name=None))
    if not known:
        return np.zeros(len(events), bool)
    return np.array([each in known for each in map(tuple, events.to_numpy())], bool)


def _timed(events: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """The server's clock is not the feed's, so events are matched by their own time."""
    return events if time is None else events.assign(**{CLOCK: events[time]})


def _remarks(expectation: Expectation, compared: int, differs: bool) -> Iterator[str]:
    if left_out := [field for field in expectation.fields if field not in expectation.compared]:
        yield f"Not compared, since the clock or a node's settings make them: {', '.join(left_out)}."
    if expectation.uncertain:
        yield (
            f"{counted(compared, 'event')} could be compared. The server's wall clock decides the others, through a "
            "timer or a test of the time of day."
        )
    if differs and expectation.paced_by:
        yield f"What {listed(expectation.paced_by)} sends depends on when events arrive. Play the feed at its own pace."
