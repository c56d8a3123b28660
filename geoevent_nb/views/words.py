"""Values as the Stepper writes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import pandas as pd
from shapely import Point
from shapely.geometry.base import BaseGeometry

from ..model.clock import show_datetime, show_moment
from ..model.errors import shortened

Data: TypeAlias = dict[str, Any]  # It holds only what JSON can.


def shown(value: Any, most: int = 120) -> str:
    if value is None:
        return "null"
    if type(value) is str:  # The usual case.
        return shortened(value, most)
    if isinstance(value, pd.Timestamp):
        return show_datetime(value)
    if isinstance(value, BaseGeometry):
        return f"{value.x:.7g}, {value.y:.7g}" if type(value) is Point and value else value.geom_type
    if isinstance(value, Mapping):
        value = ", ".join(f"{field}: {shown(each)}" for field, each in value.items())
    return shortened(f"{value:.10g}" if isinstance(value, float) else str(value), most)


def milliseconds(clock: Any) -> int:
    """A clock as JavaScript keeps it."""
    return int(clock) // 10**6


def time_of_day(clock: int) -> str:
    return show_moment(clock)[len("2024-05-01 ") :]


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
