"""The arithmetic of the motion calculator: one step of a track, and its running figures."""

from __future__ import annotations

from math import inf, isnan, nan
from typing import Any, NamedTuple

import numpy as np

from ...geometry.earth import GEOD, compass
from ...model.clock import SECOND

HOUR = 3600


class Motion(NamedTuple):
    """A track at its latest position. What cannot be known is NaN, and an extreme of nothing is infinite."""

    longitude: float
    latitude: float
    z: float
    time: int
    from_longitude: float = nan
    from_latitude: float = nan
    steps: int = 0
    distance: float = nan
    height: float = nan
    timespan: float = nan
    speed: float = nan
    heading: float = nan
    slope: float = nan
    minTimespan: float = inf
    maxTimespan: float = -inf
    minDistance: float = inf
    maxDistance: float = -inf
    minHeight: float = inf
    maxHeight: float = -inf
    minSpeed: float = inf
    maxSpeed: float = -inf
    minAcceleration: float = inf
    maxAcceleration: float = -inf
    minSlope: float = inf
    maxSlope: float = -inf
    heights: int = 0
    accelerations: int = 0
    slopes: int = 0
    sumHeight: float = 0.0
    sumAcceleration: float = 0.0
    sumSlope: float = 0.0
    cumulativeDistance: float = 0.0
    cumulativeTime: float = 0.0


_WHOLE = ("time", "steps", "heights", "accelerations", "slopes")
MOTION = np.dtype([(field, "i8" if field in _WHOLE else "f8") for field in Motion._fields])

FIGURES = (
    *("distance", "height", "timespan", "speed", "heading", "slope"),
    *(
        kind + what
        for what in ("Timespan", "Distance", "Height", "Speed", "Acceleration", "Slope")
        for kind in ("min", "max", "avg")
    ),
    *("cumulativeDistance", "cumulativeHeight", "cumulativeTime"),
)


def moved(
    last: Motion, longitude: float, latitude: float, z: float, time: int, unit_metres: float, z_metres: float
) -> Motion:
    azimuth, _, metres = GEOD.inv(last.longitude, last.latitude, longitude, latitude)
    distance, timespan = metres / unit_metres, float(time - last.time) / SECOND
    speed = distance / timespan * HOUR if timespan > 0 else nan
    acceleration = (speed - last.speed) / timespan * HOUR if timespan > 0 else nan
    height = z - last.z
    slope = height * z_metres / metres if metres else nan
    has_height, accelerates, has_slope = not isnan(height), not isnan(acceleration), not isnan(slope)
    # `min` and `max` keep their first argument when the second is NaN.
    return Motion(
        longitude,
        latitude,
        z,
        time,
        last.longitude,
        last.latitude,
        last.steps + 1,
        distance,
        height,
        timespan,
        speed,
        compass(azimuth) if metres else nan,
        slope,
        min(last.minTimespan, timespan),
        max(last.maxTimespan, timespan),
        min(last.minDistance, distance),
        max(last.maxDistance, distance),
        min(last.minHeight, height),
        max(last.maxHeight, height),
        min(last.minSpeed, speed),
        max(last.maxSpeed, speed),
        min(last.minAcceleration, acceleration),
        max(last.maxAcceleration, acceleration),
        min(last.minSlope, slope),
        max(last.maxSlope, slope),
        last.heights + has_height,
        last.accelerations + accelerates,
        last.slopes + has_slope,
        last.sumHeight + (height if has_height else 0.0),
        last.sumAcceleration + (acceleration if accelerates else 0.0),
        last.sumSlope + (slope if has_slope else 0.0),
        last.cumulativeDistance + distance,
        last.cumulativeTime + timespan,
    )


def figures_of(motions: Any) -> dict[str, np.ndarray]:
    """The values of `FIGURES`, with NaN for null."""
    distance, time = motions["cumulativeDistance"], motions["cumulativeTime"]
    with np.errstate(divide="ignore", invalid="ignore"):
        derived = {
            "avgTimespan": time / motions["steps"],
            "avgDistance": distance / motions["steps"],
            "avgHeight": motions["sumHeight"] / motions["heights"],
            "avgSpeed": np.where(time > 0, distance / time * HOUR, nan),
            "avgAcceleration": motions["sumAcceleration"] / motions["accelerations"],
            "avgSlope": motions["sumSlope"] / motions["slopes"],
            "cumulativeHeight": np.where(motions["heights"] > 0, motions["sumHeight"], nan),
        }
    figures = {field: derived[field] if field in derived else motions[field] for field in FIGURES}
    return {field: np.where(np.isfinite(values), values, nan) for field, values in figures.items()}
