"""The folder that `BuildSheet.save` writes for the server's administrator."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ..geometry.drawing import in_pieces
from ..geometry.earth import WGS84, reproject
from ..io.arcgis.layer import types_of
from ..io.files.replacing import free_name, local_path, replacing_folder
from ..io.writing import write_feed
from ..model.clock import CLOCK, show_moment
from ..model.definition import Definition
from ..model.errors import GeoEventError, InputError, counted, listed, warn
from ..model.fields import TEXT
from ..runners.timeline import Timeline
from ..schema.frames import to_frame
from .expectation import FILE, Expected, expected_of, write_expectations
from .prerequisites import OwnTable
from .steps import Blueprint

PAGE, FEED = "build sheet.html", "feed.csv"
_FOR_THE_SERVER = "Its values are as they were, for the server to read, so do not open it in a spreadsheet."


@dataclass
class FolderContents:
    """What a hand-over's page says of its folder."""

    files: dict[str, str] = field(default_factory=dict)  # The data that each holds, by its path.
    definitions: dict[str, tuple[str, Definition]] = field(
        default_factory=dict
    )  # Each with where it comes from.
    testing: list[str] = field(default_factory=list)  # How to test the service.
    command: str | None = None


def save_handover(
    folder: str | os.PathLike[str],
    service: Any,
    blueprint: Blueprint,
    feeds: Sequence[Any],
    write_page: Callable[[Path, FolderContents], None],
) -> Path:
    """Write the folder, whole or not at all, and give the path of its page."""
    target = local_path(folder)
    if target.is_dir() and not (target / PAGE).exists() and any(target.glob("[!.]*")):
        raise InputError(
            f"{folder} holds other things than an earlier hand-over. Save to a new or empty folder."
        )
    contents = FolderContents(definitions=_definitions(blueprint))
    with replacing_folder(target, reading=blueprint.needs.files_read) as draft:
        for path, rows in blueprint.fence_files.items():
            _write_fences(rows, _made(draft / path))
            contents.files[path] = (
                f"The shapes and names of {counted(len(rows), 'geofence')}: {listed(rows['name'], 5)}."
            )
        for path, table in blueprint.needs.tables.items():
            _write_table(table, _made(draft / path))
            contents.files[path] = (
                f"{counted(len(table.rows), 'row')} of {_all(table.rows.columns)}. {_FOR_THE_SERVER}"
            )
        if feeds:
            _write_feed(Timeline(feeds), draft, contents)
            _write_expected(service, feeds, draft, contents)
        else:
            contents.testing.append(
                "This sheet was made with no feed, so there is none to test the service with."
            )
        write_page(draft / PAGE, contents)
    return target / PAGE


def _made(file: Path) -> Path:
    file.parent.mkdir(exist_ok=True)
    return file


def _all(fields: Any) -> str:
    return ", ".join(str(each) for each in fields if each != CLOCK)


def _definitions(blueprint: Blueprint) -> dict[str, tuple[str, Definition]]:
    found = {name: ("create it by hand", each) for name, each in blueprint.needs.definitions.items()}
    for node in blueprint.graph.nodes:
        for definition in blueprint.sent[node]:
            for ours, theirs in blueprint.names[node]:
                if ours == definition.name:
                    found.setdefault(theirs, (f"the server makes it, at {node}", definition))
    return found


def _write_fences(rows: gpd.GeoDataFrame, path: Path) -> None:
    if rows.crs != WGS84:  # GeoJSON is in degrees, where an edge that was straight is curved.
        shapes = reproject(in_pieces(np.asarray(rows.geometry.array), rows.crs), rows.crs, WGS84)
        rows = rows.set_geometry(gpd.array.from_shapely(shapes, WGS84))
    path.write_text(rows.to_json(drop_id=True, default=pd.Timestamp.isoformat), encoding="utf-8")


def _write_table(table: OwnTable, path: Path) -> None:
    rows = table.rows.astype(object).map(
        lambda value: value.isoformat() if isinstance(value, pd.Timestamp) else value
    )
    if table.is_file:  # A Field Enricher (File) wants the types on line 2.
        rows = pd.concat([pd.DataFrame([types_of(table.rows)]), rows])
    rows.to_csv(path, index=False, encoding="utf-8", lineterminator="\r\n")


def _write_feed(timeline: Timeline, folder: Path, contents: FolderContents) -> None:
    """All the feeds go in one file, in the order of the replay, since a join depends on that."""
    lines = np.empty(len(timeline), object)
    for batch in timeline.feeds:
        write_feed(to_frame(batch), folder / FEED, format="simulator")
        lines[batch.cause] = (folder / FEED).read_bytes().splitlines(keepends=True)
    (folder / FEED).write_bytes(b"".join(lines))
    span = (
        f", from {show_moment(timeline.clock[0])} to {show_moment(timeline.clock[-1])} UTC"
        if len(timeline)
        else ""
    )
    fields = " ".join(f"{each.name} has {_all(each.fields)}." for each in timeline.definitions)
    contents.files[FEED] = (
        f"The whole feed: {counted(len(timeline), 'event')}{span}. {fields} {_FOR_THE_SERVER}"
    )


def _write_expected(service: Any, feeds: Sequence[Any], folder: Path, contents: FolderContents) -> None:
    try:
        expected = expected_of(service, feeds)
    except GeoEventError as error:
        warn(f"The hand-over has no outputs to expect, since the service could not be replayed. {error}")
        contents.testing.append("The service could not be replayed here, so there are no outputs to expect.")
        return
    stems: list[str] = []
    for expectation, batch in expected:
        stems.append(free_name(expectation.output, stems))
        frame = to_frame(batch) if batch is not None else _no_events(expectation.fields)
        write_feed(frame, folder / (path := f"expected/{stems[-1]}.csv"))
        contents.files[path] = (
            f"The {counted(len(frame), 'event')} that {expectation.output} should get: {_all(frame)}."
        )
    write_expectations([each.expectation for each in expected], folder)
    contents.files[FILE] = (
        "The same events, and those that a timer or another hour could add, for the command above."
    )
    contents.testing += _testing(expected)
    contents.command = "geoevent-nb replay THIS_FOLDER --expect SERVERS_FOLDER"


def _no_events(fields: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(columns=list(fields), dtype=TEXT).assign(**{CLOCK: pd.to_datetime([], utc=True)})


def _testing(expected: Sequence[Expected]) -> list[str]:
    outputs = dict.fromkeys(each.expectation.output for each in expected)
    paced = dict.fromkeys(node for each in expected for node in each.expectation.paced_by)
    pace = (
        f"Play it at the pace of its own times, which {listed(paced)} depends on."
        if paced
        else "Any pace will do."
    )
    return [
        "Beside each input, connect a Receive Text from a TCP Socket input, with Incoming Data Contains GeoEvent "
        "Definition set to Yes. Stop the real inputs and outputs, so that nobody gets a test message.",
        f"Beside each output, connect a Write to a JSON File output, with that output's name as its Filename Prefix: "
        f"{listed(outputs)}. Give them all one empty folder.",
        f"Publish the service, and play {FEED} once in the GeoEvent Simulator. {pace}",
        "Send back the server's folder, or compare it yourself. This lists the events that differ:",
    ]
