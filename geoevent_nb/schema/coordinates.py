"""Coordinates: reading them, and checking that they can be what their CRS says."""

from __future__ import annotations

import re
import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj

from ..model.errors import InputError, warn
from .cells import NUMBER, as_text, flags, floats, matches, only, selected, too_many
from .names import PER_DEGREE, axis, words
from .origin import Origin, quoted

_PART = r"\d+(?:[.,]\d+)?"
_DEGREES = re.compile(
    rf"(?i)(?P<before>[-+NSEW])?\s*(?P<degrees>{_PART})(?:(?:\s*[°ºd:]\s*|[\s-]+)"
    rf"(?:(?P<minutes>{_PART})(?:\s*['′’:]\s*|[\s-]+|(?![\d.,]))"  # noqa: RUF001
    rf"(?:(?P<seconds>{_PART})\s*(?:\"|”|′′|'')?)?)?)?[\s,]*(?P<after>[NSEW])?"  # noqa: RUF001
)
_UNITS = ("degrees", "minutes", "seconds")
# With a hemisphere, more digits than any degrees have: 5030.0N is 50 degrees and 30 minutes, as in NMEA.
_RUN_TOGETHER = r"(?i:[NSEW]\s*\d{4,}(?:[.,]\d+)?|\d{4,}(?:[.,]\d+)?[\s,]*[NSEW])"
_SIDES = {word: side[0].upper() for side in ("north", "south", "east", "west") for word in (side, side[0])}
_NO_POSITION, _NO_LONGITUDE = (999, 9999, 99999), 181  # AIS sends 181, 91.


@cache
def wgs84() -> pyproj.CRS:
    return pyproj.CRS("EPSG:4326")


def crs_of(given: object) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError:
        raise InputError(f"crs={given!r} is not a coordinate system. Give one such as 'EPSG:3857'.") from None


def read_axes(x: pd.Series, y: pd.Series, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
    """Floats, with NaN for none. Text may have a decimal comma, or degrees, minutes and a hemisphere."""
    texts = [None if column.dtype.kind in "iuf" else as_text(column) for column in (x, y)]
    # 130.5E alone could be degrees. The other values say whether it has minutes.
    written = [matches(text, _RUN_TOGETHER) for text in texts if text is not None]
    packed = any(each.sum() * 2 > len(each) for each in written)

    def read(column: pd.Series, text: pa.Array | None) -> np.ndarray:
        name = str(column.name)
        if text is None:
            return _as_named(column.to_numpy(float, na_value=np.nan), name)
        return _as_named(_from_text(text, name, origin, packed), name)

    return read(x, texts[0]), read(y, texts[1])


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


def side_of(value: object) -> str | None:
    """N, S, E or W, for a value that is only a hemisphere."""
    return _SIDES.get(value.strip().lower()) if isinstance(value, str) else None


def _from_text(text: pa.Array, name: str, origin: Origin, packed: bool) -> np.ndarray:
    given, plain = flags(text.is_valid()), matches(text, NUMBER)
    numbers = floats(only(text, plain)).copy()
    numbers[given & ~plain] = [degrees(value, packed) for value in selected(text, given & ~plain).to_pylist()]
    bad = given & np.isnan(numbers)
    if bad.any():
        problem = f"{name!r} is not a number in {origin.describe(bad)}, such as {quoted(text[bad.argmax()])}."
        if not origin.lenient and too_many(bad.sum(), given.sum()):
            raise InputError(f"{problem} Name the coordinates with x= and y=, or pass geometry=False.")
        warn(f"{problem} The geometry is null there.")
    return numbers


def degrees(text: str, packed: bool = False) -> float:
    """NaN if the text is no coordinate. `packed` says that minutes follow degrees with nothing between.

    >>> degrees("50° 30' S"), degrees("E01030.0000"), degrees("503000N")
    (-50.5, 10.5, 50.5)
    """
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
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
    reach = np.abs(x)
    past = usable & (reach > 180) & (reach <= 360) & (np.abs(y) <= 90)
    if not (past & (x != _NO_LONGITUDE)).any() or too_many(
        int((usable & ~past & off_the_globe(x, y)).sum()), len(x)
    ):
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
