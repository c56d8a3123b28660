"""The motion calculator's batch path: `moved`, on arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...geometry.earth import GEOD, compass, on_arrays
from ...geometry.threads import on_two_threads, slices
from ...model.clock import SECOND
from ..motion_calculator.motion import HOUR, MOTION, Motion
from ..shared.position_node import Positions, Stepped

_ROWS_AT_ONCE = 32_768


def moved_all(states: list[Motion], positions: Positions, unit_metres: float, z_metres: float) -> Stepped:
    before = np.array(states, MOTION)
    latest = pd.Series(positions.time).groupby(positions.track).cummax().to_numpy()
    on_time = positions.time >= np.maximum(latest, before["time"][positions.track])
    track, longitude, latitude, z, time = (column[on_time] for column in positions)
    starts = np.flatnonzero(np.diff(track, prepend=-1))
    lasts, before = np.flatnonzero(np.diff(track, append=-1)), before[track[starts]]

    def last(field: str, values: np.ndarray) -> np.ndarray:
        earlier = np.roll(values, 1)
        earlier[starts] = before[field]
        return earlier

    now = {"longitude": longitude, "latitude": latitude, "z": z, "time": time}
    now |= {"from_longitude": last("longitude", longitude), "from_latitude": last("latitude", latitude)}
    azimuth, _, metres = geodesics(GEOD.inv, now["from_longitude"], now["from_latitude"], longitude, latitude)
    # Unsigned, since two times may be further apart than a signed number of nanoseconds reaches.
    distance, timespan = metres / unit_metres, (time - last("time", time)).view(np.uint64) / SECOND
    with np.errstate(divide="ignore", invalid="ignore"):
        speed = np.where(timespan > 0, distance / timespan * HOUR, np.nan)
        acceleration = np.where(timespan > 0, (speed - last("speed", speed)) / timespan * HOUR, np.nan)
        height = z - last("z", z)
        slope = np.where(metres != 0, height * z_metres / metres, np.nan)
    now |= {"distance": distance, "height": height, "timespan": timespan, "speed": speed, "slope": slope}
    now["heading"] = np.where(metres != 0, compass(azimuth), np.nan)

    def running(operation: np.ufunc, figures: dict[str, np.ndarray]) -> None:
        # In order and track by track, so that sums round as they do one event at a time.
        table = np.array(list(figures.values()))
        table[:, starts] = operation([before[field] for field in figures], table[:, starts])
        for start, end in zip(starts[lasts > starts].tolist(), lasts[lasts > starts].tolist(), strict=True):
            operation.accumulate(table[:, start : end + 1], axis=1, out=table[:, start : end + 1])
        now.update(zip(figures, table, strict=True))

    sparse = {"Height": height, "Acceleration": acceleration, "Slope": slope}
    measures = {"Timespan": timespan, "Distance": distance, "Speed": speed, **sparse}
    running(np.fmin, {f"min{name}": values for name, values in measures.items()})
    running(np.fmax, {f"max{name}": values for name, values in measures.items()})
    sums = {f"sum{name}": np.where(np.isnan(values), 0, values) for name, values in sparse.items()}
    running(np.add, sums | {"cumulativeDistance": distance, "cumulativeTime": timespan})
    counts = {f"{name.lower()}s": ~np.isnan(values) for name, values in sparse.items()}
    running(np.add, counts | {"steps": np.ones(len(time), np.int64)})

    after = zip(*(now[field][lasts].tolist() for field in Motion._fields), strict=True)
    for own, state in zip(track[lasts].tolist(), after, strict=True):
        states[own] = Motion(*state)
    return Stepped(states, on_time, now)


def geodesics(solve: Callable[..., Any], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """`GEOD.inv` or `GEOD.fwd`, on two threads."""
    parts = on_two_threads(
        lambda rows: on_arrays(solve, *(array[rows] for array in arrays)),
        slices(len(arrays[0]), _ROWS_AT_ONCE),
    )
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
