"""Linear units, under our names and GeoEvent Manager's, and distances and speeds written with them."""

from __future__ import annotations

import math
import re
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..model.errors import InputError, did_you_mean, listed

LinearUnit: TypeAlias = Literal[
    "meters",
    "kilometers",
    "decimeters",
    "centimeters",
    "millimeters",
    "inches",
    "feet",
    "us_feet",
    "yards",
    "miles",
    "us_miles",
    "nautical_miles",
]


class Unit(NamedTuple):
    """A unit of distance."""

    name: str
    metres: float

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").replace("us ", "US ")


_OTHER_SPELLINGS = {
    Unit("meters", 1.0): "m meter metre metres",
    Unit("kilometers", 1000.0): "km kms kilometer kilometre kilometres",
    Unit("decimeters", 0.1): "dm decimeter decimetre decimetres",
    Unit("centimeters", 0.01): "cm centimeter centimetre centimetres",
    Unit("millimeters", 0.001): "mm millimeter millimetre millimetres",
    Unit("inches", 0.0254): "in inch",
    Unit("feet", 0.3048): "ft foot",
    Unit("us_feet", 1200 / 3937): "footus feetus ussurveyfoot ussurveyfeet",
    Unit("yards", 0.9144): "yd yds yard",
    Unit("miles", 1609.344): "mi mile statutemile",
    Unit("us_miles", 5280 * 1200 / 3937): "mileus milesus ussurveymile",
    Unit("nautical_miles", 1852.0): "nm nmi nauticalmile",
}
_UNITS = {
    spelling: unit
    for unit, others in _OTHER_SPELLINGS.items()
    for spelling in (unit.name.replace("_", ""), *others.split())
}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SPEEDS = {"kph": "km/h", "kmh": "km/h", "kmph": "km/h", "mph": "mi/h", "mps": "m/s"} | dict.fromkeys(
    ["kn", "kt", "kts", "knot", "knots"], "nmi/h"
)
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([a-z][a-z_ ./]*)?")


def linear_unit(value: object) -> Unit:
    """The unit that a user named, in full or in short."""
    unit = _unit_named(str(value))
    if unit is None:
        names = [unit.name for unit in _OTHER_SPELLINGS]
        raise InputError(f"unit cannot be {value!r}.{did_you_mean(value, names)} Use one of {listed(names)}.")
    return unit


def length(value: object, option: str) -> float:
    """Check a setting that must be a distance."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{option} must be a number above zero, not {value!r}. Its unit goes in unit=.")
    return float(value)


def metres(value: object, option: str, *, signed: bool = False) -> float:
    """A distance given as a number of metres, or as text with a unit. Only a `signed` one may be negative.

    >>> metres(25, "margin"), metres("1.5 km", "margin")
    (25.0, 1500.0)
    """
    distance = as_metres(value)
    if distance is None or (distance < 0 and not signed):
        raise InputError(
            f"{option} must be a number of metres{'' if signed else ', 0 or more'}, or text with a unit such as "
            f"'25m', '1.5 km', '300 ft' or '2 nmi', not {value!r}."
        )
    return distance


def as_metres(value: object, unit: str = "m") -> float | None:
    """The distance that a value spells, or None. A bare number is in `unit`."""
    number, written = _quantity(value)
    known = _unit_named(written or unit)
    return number * known.metres if known and math.isfinite(number * known.metres) else None


def column_in_metres(column: pd.Series) -> np.ndarray:
    """A column of distances, with NaN for a blank. A bare number is in its header's unit, or else in metres.

    >>> column_in_metres(pd.Series([2, "500 m", None], name="radius_km")).tolist()
    [2000.0, 500.0, nan]
    """
    unit = _unit_in_header(str(column.name))
    cells = column.astype(object).where(column.notna(), "").tolist()
    distances = [as_metres(cell, unit) if str(cell).strip() else math.nan for cell in cells]
    if None in distances:
        raise InputError(
            f"The column {column.name!r} holds {cells[distances.index(None)]!r}, which is not a distance. "
            "Write numbers, or text with a unit such as '25m' or '1.5 km'."
        )
    return np.array(distances, float)


def metres_per_second(value: object, option: str) -> float:
    """A speed above zero, which must have a unit.

    >>> metres_per_second("36km/h", "speed")
    10.0
    """
    number, written = _quantity(value)
    distance, _, time = _SPEEDS.get(written, written).replace(" per ", "/").partition("/")
    unit, seconds = _unit_named(distance), _SECONDS.get(time.strip())
    if unit is None or seconds is None or not 0 < number < math.inf:
        raise InputError(
            f"{option} must be above zero and have a unit, such as '60km/h', '35 mph', '12 knots' or '5 m/s', "
            f"not {value!r}."
        )
    return number * unit.metres / seconds


def _quantity(value: object) -> tuple[float, str]:
    """A number, or NaN, and the unit that is written after it."""
    match = _QUANTITY.fullmatch(str(value).strip().casefold())
    return (float(match[1]), match[2] or "") if match else (math.nan, "")


def _unit_named(name: str) -> Unit | None:
    return _UNITS.get(re.sub(r"[\s_.()-]", "", name).casefold())


def _unit_in_header(header: str) -> str:
    """The unit in `radius_km`, `Radius (ft)` or `radiusNauticalMiles`, and otherwise metres."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:radius|buffer|distance)", " ", header)
    words = [word for word in re.findall("[a-z]+", spaced.casefold()) if word != "in"]
    for size in (3, 2, 1):
        for start in reversed(range(len(words) - size + 1)):
            if (spelling := "".join(words[start : start + size])) in _UNITS:
                return spelling
    # A shapefile cuts a header at ten letters, and `radius_mil` must not pass for metres.
    last = words[-1] if words else ""
    if len(last) > 2 and any(name.startswith(last) for name in [*_UNITS, "degrees"] if name[:3] != "met"):
        raise InputError(
            f"The header {header!r} seems to name a unit, but not a whole unit of length. "
            "Rename the column, as in 'radius_m', 'radius_km' or 'radius_mi'."
        )
    return "m"
