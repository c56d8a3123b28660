"""Opening the export, the feeds and the other files that a command's options name."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geoevent_nb as ge

from ..model.errors import InputError

if TYPE_CHECKING:
    from ..config.reader import Config

FEED_OPTIONS = {
    "encoding": "the feed's encoding, if not UTF-8",
    "decimal": "the decimal mark of its numbers, if it is a comma",
    "tz": "the zone of times that name none, if not UTC",
    "time_format": "how times are written, such as 'day first', if not as the input expects",
    "every": "the gap between events that have no time, such as 1s",
    "time": "the column of times, if the definition tags none or another",
    "track_id": "the column of track ids, likewise",
    "x": "the column of longitudes or eastings",
    "y": "the column of latitudes or northings",
    "crs": "the coordinates' system, such as 3857, if not as the input expects",
}


def open_export(options: argparse.Namespace) -> Config:
    fences = [
        file if category is None else ge.read_geofences(file, category=category)
        for category, file in map(_pair, options.geofences)
    ]
    layers = {name or Path(file).name: ge.FeatureTable(file) for name, file in map(_pair, options.layer)}
    config = ge.read_config(
        options.export,
        geofences=fences,
        layers=layers,
        pass_through=options.pass_through,
        outputs=options.outputs,
        tz=options.server_tz,
    )
    if not config.services and config.unsupported.empty:
        raise InputError(f"{options.export} holds definitions and no service. Export the services too.")
    return config


def feeds_of(
    config: Config, services: Sequence[str], options: argparse.Namespace, *, chunked: bool = False
) -> dict[str, list[Any]]:
    """For each service, the feeds of its own inputs: frames, or with `chunked` what `play_files` takes."""
    reading = {option: value for option in FEED_OPTIONS if (value := getattr(options, option))}
    inputs = [each for name in services for each in config.inputs_of[name]]
    feeds: dict[str, list[Any]] = {name: [] for name in services}
    for label, file in map(_pair, options.feed):
        try:
            settings = config.input_among(label, inputs)
        except InputError as error:
            raise InputError(f"{error} Write --feed INPUT=FILE.") from None
        found = (config.chunked_feeds if chunked else config.read_feeds)(file, settings, reading)
        for name in services:
            feeds[name] += found if settings in config.inputs_of[name] else ()
    return feeds


def files_read(options: argparse.Namespace) -> set[str]:
    named = (*options.feed, *options.geofences, *options.layer)
    return {identity(file) for file in (options.export, *(_pair(each)[1] for each in named))}


def identity(file: str | Path) -> str:
    return str(Path(file).expanduser().resolve()).casefold()


def _pair(argument: str) -> tuple[str | None, str]:
    """NAME=FILE, unless the whole of it is a file."""
    name, equals, file = argument.partition("=")
    return (name, file) if equals and not Path(argument).exists() else (None, argument)
