"""The files that one output of a cluster run is written in."""

from __future__ import annotations

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...io.formats.table import METADATA_KEY


def part_name(number: int) -> str:
    return f"part-{number:06d}.parquet"


def is_part(file: Path) -> bool:
    """Whether a run of ours wrote this file, by its name and its metadata."""
    if not re.fullmatch(r"part-\d{6,}\.parquet", file.name):
        return False
    try:
        return METADATA_KEY.encode() in (pq.read_schema(file).metadata or {})
    except (OSError, pa.ArrowException):
        return False
