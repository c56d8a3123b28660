"""Coordinates: reading them, and checking that they can be what their CRS says."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from ..model.errors import InputError, warn
from ..model.fields import TEXT
from .cells import NUMBER, as_text, first_values, flags, floats, matches, only, selected, too_many
from .names import PER_DEGREE, axis, describes, names_a_side, words
from .origin import Origin
from .reading import AmbiguousReading, Columns
from .sample import Sample

XY: TypeAlias = tuple[np.ndarray, np.ndarray]
_PART = r"\d+(?:[.,]\d+)?"
_DEGREES = re.compile(
    rf"(?i)(?P<before>[-+NSEW])?\s*(?P<degrees>{_PART})(?:(?:\s*[°ºd:]\s*|[\s-]+)"
    rf"(?:(?P<minutes>{_PART})(?:\s*['′’:]\s*|[\s-]+|(?![\d.,]))"  # noqa: RUF001
    rf"(?:(?P<seconds>{_PART})\s*(?:\"|”|′′|'')?)?)?)?[\s,]*(?P<after>[NSEW])?"  # noqa: RUF001
)
_UNITS = ("degrees", "minutes", "seconds")
# With a hemisphere, more digits than any degrees have: 5030.0N is 50 degrees and 30 minutes, as in NMEA.
_RUN_TOGETHER = r"(?i:[NSEW]\s*\d{4,}(?:[.,]\d+)?|\d{4,}(?:[.,]\d+)?[\s,]*[NSEW])"
_SIDES = {"x": "[ewo]|east|west|este?|oo?st|oeste|o[uv]est", "y": "[ns]|nor(th|d|te)|south|s[uü][dr]"}
# The words of the next columns' names, where they hold a coordinate's minutes and seconds.
_FINER = r"(?!minute\|)([^|]* )?(m|min|minut\w+)\|(?!n s\|)(([^|]* )?(s|se[cgk]|se[cgk][ou]nd\w*)\|)?"
_LETTER_O = r"(?i)^[-\d\s.,;:°º'\"NS]*(o|oo?st|oeste|o[uv]est)[-\d\s.,;:°º'\"NS]*$"
_NO_POSITION, _NO_LONGITUDE = (999, 9999, 99999), 181  # AIS sends 181, 91.


@cache
def wgs84() -> pyproj.CRS:
    return pyproj.CRS("EPSG:4326")


def crs_of(given: object) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError:
        raise InputError(f"crs={given!r} is not a coordinate system. Give one such as 'EPSG:3857'.") from None


def axis_parts(table: Mapping[str, pd.Series], place: Columns) -> tuple[Columns, ...]:
    """For x and for y: its column, those of its minutes and seconds, and that of its hemisphere, as in NMEA."""
    if len(place) != 2:
        return ()
    sides, axes = {name: side_axis(table[name]) for name in table}, []
    for name, direction in zip(place, "xy", strict=True):
        after = list(table)[list(table).index(name) + 1 :][:3]
        is_whole = all(re.fullmatch(r"-?\d+(\.0)?", str(value)) for value in first_values(table[name]))
        finer = re.match(_FINER, "".join(f"{' '.join(words(each))}|" for each in after if is_whole))
        count = finer[0].count("|") if finer else 0
        own = [side for side in [*after[count:][:1], *table] if sides[side] == direction]
        # A bus may be heading S. So it takes a name, or the letters of both axes.
        own = [
            side
            for side in own
            if names_a_side(side) or (not describes(side) and {*"xy"} <= {*sides.values()})
        ]
        axes.append(tuple(dict.fromkeys([name, *after[:count], *own[:1]])))
    return tuple(axes)


def side_axis(column: pd.Series) -> str | None:
    """For a column of hemispheres, their axis."""
    for direction, sides in _SIDES.items() if column.dtype.kind == "O" else ():
        values = (str(value)[:20].strip().lower() for size in (1, 50) for value in first_values(column, size))
        if all(re.fullmatch(sides, value) for value in values) and first_values(column, 1):
            return direction
    return None


def read_axes(table: Mapping[str, pd.Series] | Sample, axes: Sequence[Columns], origin: Origin) -> XY:
    """x and y, with NaN for none. Text may have a decimal comma, or degrees, minutes and a hemisphere."""
    (x, *_), (y, *_) = axes
    texts = {parts[0]: _joined(*(table[name] for name in parts)) for parts in axes}
    written = [matches(text, _RUN_TOGETHER) for text in texts.values() if text is not None]
    packed = any(each.mean() > 0.5 for each in written if len(each))  # 130.5E alone could be degrees.

    def read(name: str) -> np.ndarray:
        if (text := texts[name]) is None:
            return table[name].to_numpy(float, na_value=np.nan)
        given, plain = flags(text.is_valid()), matches(text, NUMBER)
        numbers = floats(only(text, plain)).copy()
        others = selected(text, given & ~plain).to_pylist()
        numbers[given & ~plain] = [degrees(each, packed) for each in others]
        remedy = "Name the coordinates with x= and y=, or pass geometry=False."
        origin.report(given & np.isnan(numbers), pd.Series(text, dtype=TEXT, name=name), "number", remedy)
        return numbers

    return _as_named(read(x), x), _as_named(read(y), y)


def _joined(column: pd.Series, *parts: pd.Series) -> pa.Array | None:
    """One coordinate's text from its columns, as in 50:30:15N. Plain numbers need none."""
    if not parts:
        return None if column.dtype.kind in "iuf" else as_text(column)
    *texts, last = map(as_text, (column, *parts))
    text = pc.binary_join_element_wise(*texts, last.fill_null(""), pa.scalar(":", last.type))
    return pc.replace_substring_regex(text, r":(\pL?)\pL*$", r"\1")


def ask_about_o(table: Mapping[str, pd.Series], names: Columns, options: str) -> None:
    """O is west in some languages and east in others. `options` are those that name the location."""
    for name in (name for name in names if table[name].dtype in (TEXT, object)):
        if any(re.search(_LETTER_O, str(value)[:80]) for value in first_values(table[name], 500)):
            raise AmbiguousReading(
                f"{name!r} has O, which is west in French or Spanish and east in German or Dutch. Pass geometry=False "
                f"and then call ge.as_feed(feed.replace({{{name!r}: {{'(?i)o[a-z]*': 'W'}}}}, regex=True), {options}), "
                "with 'E' for 'W' if it is east."
            )


def _as_named(numbers: np.ndarray, name: str) -> np.ndarray:
    """In degrees east or north, where the header gives another unit or direction."""
    said = set(words(name))
    if "e7" in said:  # Google has written negative ones as unsigned 32-bit numbers.
        numbers = np.where(numbers >= 2**31, numbers - 2**32, numbers)
    if unit := next((word for word in PER_DEGREE if word in said), None):
        numbers = numbers / PER_DEGREE[unit]
    is_reversed = said & {"w", "west", "s", "south"} and not said & {"e", "east", "n", "north"}
    # Under such a header, many write the minus sign all the same.
    return -numbers if is_reversed and axis(name) and (numbers > 0).any() else numbers


def degrees(text: str, packed: bool = False) -> float:
    """NaN if the text is no coordinate. `packed` says that minutes follow degrees with nothing between.

    >>> degrees("50° 30' S"), degrees("E01030.0000"), degrees("503000N")
    (-50.5, 10.5, 50.5)
    """
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
    plain = (
        f"-{plain[:-1]}" if plain.endswith("-") else plain
    )  # As SAP and mainframes write a negative number.
    found = _DEGREES.fullmatch(plain) if len(plain) < 60 else None
    if found is None:
        return np.nan
    signs = {(found[place] or "").upper() for place in ("before", "after")}
    whole, minutes, seconds = (float((found[part] or "0").replace(",", ".")) for part in _UNITS)
    is_sided = not signs.isdisjoint("NSEW")
    if found["minutes"] and not is_sided and not re.search("[°d:]", plain):
        return np.nan  # Two numbers.
    if is_sided and not found["minutes"] and (packed or re.fullmatch(_RUN_TOGETHER, plain)):
        if len(re.split("[.,]", found["degrees"])[0]) >= (6 if signs & {"N", "S"} else 7):
            whole, seconds = divmod(whole, 100)
        whole, minutes = divmod(whole, 100)
    if minutes > 60 or seconds > 60:
        return np.nan
    return (whole + minutes / 60 + seconds / 3600) * (-1 if signs & {"-", "S", "W"} else 1)


def hemisphere_axis(text: str) -> str | None:
    """For a coordinate that names its hemisphere, as 50.5N does: "x" or "y"."""
    text = text.replace("O", "W")
    if not re.search(r"^[NSEW]|[NSEW]$", text) or not re.search(r"\d[.,°]", text) or np.isnan(degrees(text)):
        return None
    return "y" if re.search("[NS]", text) else "x"


def off_the_globe(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (np.abs(x) > 180) | (np.abs(y) > 90)


def check_degrees(x: np.ndarray, y: np.ndarray, source: str, origin: Origin, to_swap: str) -> np.ndarray:
    """The longitudes to use, with NaN where a location is impossible. Raises if these are not degrees at all."""
    off = off_the_globe(x, y) & ~np.isnan(x + y)
    if off.any():
        coded = off & (np.isin(np.abs(np.trunc(x)), _NO_POSITION) | (y == 91) | np.isinf(x + y))
        usable = ~np.isnan(x + y) & ~coded & ((x != 0) | (y != 0))
        wrapped = usable & _past_the_antimeridian(x, y, usable)
        if wrapped.any():
            warn(f"{source}: the longitude is past 180 in {origin.describe(wrapped)}. It is wrapped round.")
            x, off = np.where(wrapped, x - np.copysign(360, x), x), off & ~wrapped
        if not origin.lenient:
            usable &= x != _NO_LONGITUDE
            _refuse_other_units(x[usable], y[usable], source, to_swap)
    if off.any():
        first = off.argmax()
        warn(
            f"{source}: no such location as ({x[first]:g}, {y[first]:g}), in {origin.describe(off)}. "
            "The geometry is null there."
        )
        x = np.where(off, np.nan, x)
    zero = (x == 0) & (y == 0)
    if zero.any():
        warn(
            f"{source}: the location is (0, 0) in {origin.describe(zero)}, which many devices send when they have "
            "none. It is kept as it is."
        )
    return x


def _past_the_antimeridian(x: np.ndarray, y: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Which longitudes run on past 180, as those of a Pacific crossing or from 0 to 360 do. A lone 250 is a glitch."""
    reach, off = np.abs(x), off_the_globe(x, y)
    past = usable & (reach > 180) & (reach <= 360) & (np.abs(y) <= 90)
    if not (past & (x != _NO_LONGITUDE)).any() or too_many((usable & ~past & off).sum(), len(x)):
        return np.zeros(len(x), bool)
    is_usual = too_many(int(past.sum()), int(usable.sum())) or np.median(reach[usable]) > 150
    return past if is_usual else past & (reach < 190) & (x != _NO_LONGITUDE)


def _refuse_other_units(x: np.ndarray, y: np.ndarray, source: str, to_swap: str) -> None:
    off = off_the_globe(x, y)
    if not too_many(off.sum(), len(x)):
        return
    example = f"({x[off][0]:.10g}, {y[off][0]:.10g})"
    if off_the_globe(y, x).sum() * 20 < off.sum():
        raise InputError(
            f"{source}: longitude and latitude look swapped, since {example} has a latitude beyond 90. {to_swap}"
        )
    if off.sum() * 2 >= len(x):
        raise InputError(
            f"{source}: coordinates such as {example} are not degrees. If they are metres or feet, say which "
            "system with crs=, such as crs='EPSG:3857'. If they are degrees and minutes run together, as in "
            "5030.0N, each needs its N, S, E or W, in the value or in the next column. If they are in millionths "
            "of a degree or the like, give both columns names that say so, as lat_e6, lat_e7 and lat_semicircles do."
        )
