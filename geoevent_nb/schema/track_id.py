"""Which column says whose event it is."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..model.errors import listed, warn
from .cells import sample
from .coordinates import hemisphere_axis
from .names import GENERIC_ID, best, describes, loose_rank, plain_rank, squeezed
from .shapes import column_notation
from .time_columns import content

_SAMPLE = 20_000
_FEWEST_ROWS = 3  # Fewer distinct ids than this say nothing about what the column is.


def find_track_id(
    columns: Mapping[str, pd.Series], times: pd.Series | None, *, by_name_only: bool
) -> str | None:
    """`times` tells a recording, in which ids repeat, from a snapshot, in which they do not."""
    plain, loose = (
        {
            name: rank
            for name, column in columns.items()
            if (rank := ranked(name)) and _can_be_id(column, name)
        }
        for ranked in (plain_rank, loose_rank)
    )
    if "tid" in loose:  # OwnTracks, whose _id is a message's.
        plain.pop("_id", None)
    if "LATITUDE N/S" in columns:  # A Columbus logger, whose TAG is the kind of point.
        plain.pop("TAG", None)
        columns = {name: column for name, column in columns.items() if name != "TAG"}
    times = None if by_name_only else times
    counters = [name for name in plain | loose if _is_row_number(columns[name], times)]
    loose = {name: rank for name, rank in loose.items() if name not in counters}
    if by_name_only:
        chosen = best(plain, "the track id", "track_id")
    else:
        loose = {name: rank for name, rank in loose.items() if columns[name].count()}
        chosen = _by_plain_name(columns, plain, counters, times)
    if chosen is not None:
        movers = [name for name, rank in loose.items() if rank == GENERIC_ID and name != chosen]
        return _weighed(columns, chosen, movers, times) if plain[chosen] <= GENERIC_ID else chosen
    if loose:
        return _by_loose_name(loose)
    if counters:
        warn(
            f"{counters[0]!r} looks like a row number, so the feed has no track id. "
            f"Pass track_id={counters[0]!r} if it is one, another column's name, or track_id=False."
        )
    elif not by_name_only:
        _suggest(_candidates(columns, times))
    return None


def _by_plain_name(
    columns: Mapping[str, pd.Series], ranks: dict[str, float], counters: list[str], times: pd.Series | None
) -> str | None:
    filled = {name: rank for name, rank in ranks.items() if columns[name].notna().any()}
    ranks = filled or ranks
    generic = [name for name, rank in ranks.items() if rank == GENERIC_ID]
    top = max(ranks.values(), default=0)
    if top > GENERIC_ID:
        leaders = [name for name, rank in ranks.items() if rank == top]
        # An `id` that repeats is no row number. If it groups the rows differently, either may be meant.
        rivals = [name for name in generic if top < 8 and _is_rival(columns[name], columns[leaders[0]])]
        leaders[1:] = [name for name in leaders[1:] if not columns[name].equals(columns[leaders[0]])]
        return best(dict.fromkeys(leaders + rivals, 1), "the track id", "track_id")
    if times is not None:
        ranks = {name: rank for name, rank in ranks.items() if name not in counters}
        distinct = [name for name in ranks if _never_repeats(columns[name], times)]
        if len(times) >= 10 and set(distinct) & set(ranks) and set(ranks) - set(distinct):
            repeating = max(rank for name, rank in ranks.items() if name not in distinct)
            ranks = {name: min(rank, repeating) for name, rank in ranks.items()}
    return best(ranks, "the track id", "track_id")


def _by_loose_name(ranks: Mapping[str, float]) -> str | None:
    leaders = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(leaders) == 1:
        return leaders[0]
    _suggest(leaders)
    return None


def _weighed(
    columns: Mapping[str, pd.Series], chosen: str, movers: list[str], times: pd.Series | None
) -> str:
    """A name such as `id` stands against one such as vehicleno, unless it makes each row a track of its own."""
    column = columns[chosen]
    movers = [name for name in movers if _numbers_a_list(column) or _group_differently(column, columns[name])]
    if times is not None and _never_repeats(column, times):
        if len(movers) == 1 and 1 < columns[movers[0]].nunique() <= len(column) / 2:
            return movers[0]
        if squeezed(chosen) == "name" and not movers:  # As placemarks are called Point 1, Point 2 and so on.
            movers = _candidates(columns, times, besides=chosen)
    if movers:
        warn(
            f"{chosen!r} is taken as the track id, though {listed(movers, 5)} could be it. "
            f"Pass track_id={movers[0]!r}, or track_id={chosen!r} to keep it."
        )
    return chosen


def _candidates(columns: Mapping[str, pd.Series], times: pd.Series | None, besides: str = "") -> list[str]:
    """The columns whose values would do, though their names say nothing."""
    return [
        name
        for name, column in columns.items()
        if name != besides and not describes(name) and _could_serve(column, name, times)
    ]


def _suggest(fitting: list[str]) -> None:
    if fitting:
        warn(
            f"The feed has no track id, though {listed(fitting, 5)} could be one. "
            f"Pass track_id={fitting[0]!r}, or track_id=False for none."
        )


def _could_serve(column: pd.Series, name: str, times: pd.Series | None) -> bool:
    """Whether it is filled with labels that come again, though seldom at the same time."""
    column = column.head(_SAMPLE)
    if column.dtype.kind not in "iuO" or column.count() * 2 <= len(column) or not _can_be_id(column, name):
        return False
    is_text = all(isinstance(value, str) and _is_label(value) for value in sample(column))
    if (
        (column.dtype.kind == "O" and not is_text)
        or column_notation(column)
        or content(column) not in (None, "digits")
    ):
        return False
    labels = column.astype(str)
    is_snapshot = times is not None and times.head(_SAMPLE).nunique() == 1
    if labels.nunique() * 2 > len(labels) and not (is_text and (is_snapshot or len(labels) < 10)):
        return False
    return times is None or pd.DataFrame({"a": labels, "b": times.head(_SAMPLE)}).duplicated().mean() <= 0.25


def _is_label(text: str) -> bool:
    return len(text) <= 64 and not text.startswith(("{", "[")) and not hemisphere_axis(text)


def _can_be_id(column: pd.Series, name: str) -> bool:
    if column.dtype.kind in "Mmb" or (
        column.dtype.kind != "O" and squeezed(name) == "track" and _is_heading(column)
    ):
        return False
    if column.dtype.kind == "f":
        return not np.any(np.nan_to_num(column.to_numpy(float, na_value=0), posinf=0.5, neginf=0.5) % 1)
    return column.dtype != object or not any(isinstance(value, list | dict) for value in sample(column, 5))


def _is_heading(numbers: pd.Series) -> bool:
    """Tracks are numbered from 0 or 1 up, with no gaps. Headings are anything up to 360."""
    if numbers.dtype.kind == "f":
        return True
    known = numbers.dropna()
    return bool(len(known) and known.nunique() < known.max() <= 360)


def _is_rival(generic: pd.Series, named: pd.Series) -> bool:
    groups = generic.nunique()
    if groups * 2 > len(generic):
        return False
    return len(pd.DataFrame({"a": generic, "b": named}).dropna().drop_duplicates()) > min(
        groups, named.nunique()
    )


def _group_differently(one: pd.Series, other: pd.Series) -> bool:
    pairs = pd.DataFrame({"a": one, "b": other}).drop_duplicates()
    return not (pairs["a"].is_unique and pairs["b"].is_unique)


def _numbers_a_list(column: pd.Series) -> bool:
    """Whether it starts 1, 2, as the places in a snapshot's list do, and never repeats."""
    return column.head(2).astype(str).tolist() in (["0", "1"], ["1", "2"]) and column.is_unique


def _is_row_number(column: pd.Series, times: pd.Series | None) -> bool:
    return times is not None and _never_repeats(column, times) and _counts_rows(column)


def _never_repeats(column: pd.Series, times: pd.Series) -> bool:
    if len(column) < _FEWEST_ROWS or not column.head(1000).is_unique:
        return False
    return column.is_unique and times.nunique() > 1


def _counts_rows(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or column.hasnans:
        return False
    consecutive = column.max() - column.min() == len(column) - 1
    ordered = column.is_monotonic_increasing or column.is_monotonic_decreasing
    return bool(consecutive or ordered or len(column) >= 20)
