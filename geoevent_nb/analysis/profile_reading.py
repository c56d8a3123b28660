"""How a feed was read: each choice, and the option that changes it."""

from __future__ import annotations

import pandas as pd

from ..model.clock import CLOCK
from ..model.definition import Definition

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def choices(definition: Definition, *, is_recorded: bool = False) -> pd.DataFrame:
    """In a recording the clock is when each event arrived, whatever it was in the feed that was played."""
    found, tags = definition.recognised, definition.tags
    separator, time = found.get("separator"), found.get("time") if "TIME_START" in tags else None
    between = f", with {_SEPARATORS.get(separator, repr(separator))} between values" if separator else ""
    location = f"x is {found['x']}, y is {found['y']}" if "x" in found else tags.get("GEOMETRY")
    spacing = "every" in found and f"a row every {found['every']}"
    given = "clock" in found and f"{found['clock']}, which came with the rows or is their poll's time"
    clock = found.get("received") or given or spacing or found.get("time")
    zone = f"that in {found['zone_column']}" if "zone_column" in found else found.get("zone")
    late = int(found.get("late", 0))
    moved = late and f"by the clock, which moved {late:,} late row{'s' * (late > 1)}"
    rows = {
        "format": ("format" in found and found["format"] + between, ""),
        "records": (found.get("layer"), "layer="),
        "header": (found.get("header"), "columns="),
        "decimal sign": ("decimal" in found and "comma", "decimal="),
        "track id": (tags.get("TRACK_ID", "none"), "track_id="),
        "time": (time or tags.get("TIME_START", "none"), "time="),
        "time format": (found.get("time_format"), "time_format="),
        "time zone": (zone and f"{zone}, since the times name none", "tz="),
        "clock": (clock, "every=, start=" if spacing else "received="),
        "location": (location if "GEOMETRY" in tags else "none", "x=, y=" if "x" in found else "geometry="),
        "coordinate system": (found.get("crs"), "crs="),
        "order": (moved or (clock and "as the rows came"), "order="),
    }
    if is_recorded:
        rows |= {"clock": (f"{CLOCK}, when each event arrived", ""), "order": ("as the events came", "")}
    made = {choice: row for choice, row in rows.items() if row[0]}
    table = pd.DataFrame(list(made.values()), list(made), ["read as", "option"], dtype=object)
    reasons = [found.get(f"{choice.replace(' ', '_')}_reason", "") for choice in made]
    return table.assign(why=pd.Series(reasons, table.index, dtype=object)).rename_axis("choice")
