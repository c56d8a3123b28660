"""GTFS-Realtime as protobuf."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ...model.errors import InputError
from .documents import from_document
from .records import Record
from .table import Content, Request, Table, library

# A message starts with its header, and that with its version, such as "2.0".
SIGNATURE = re.compile(rb"\n.{1,2}\n[\x01-\x08]\d", re.DOTALL)


def is_protobuf(source: Content, request: Request) -> bool:
    return SIGNATURE.match(source.head) is not None


def read_gtfs(source: Content, request: Request) -> Iterator[Table]:
    yield replace(
        from_document(decode(source.read(), source.name), request, source.name), format="GTFS-Realtime"
    )


def decode(body: bytes, source: str) -> Record:
    """The message as a document, with the field names of the specification."""
    message = library("google.transit.gtfs_realtime_pb2", "GTFS-Realtime").FeedMessage()
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError

    try:
        message.ParseFromString(body)
    except DecodeError:
        message.Clear()
    if not message.header.gtfs_realtime_version:
        raise InputError(
            f"{source} is not a whole GTFS-Realtime message. It may be cut off, or another protobuf."
        )
    # Protobuf merges messages that follow one another, and keeps only the last header.
    are_merged = len(body) > message.ByteSize() and len(SIGNATURE.findall(body)) > 1
    if are_merged and not all(
        each.vehicle.timestamp or each.trip_update.timestamp for each in message.entity
    ):
        raise InputError(
            f"{source} holds several GTFS-Realtime messages, one after another, and only the last one's time "
            "can be read. Save each in a file of its own, and read the folder."
        )
    return dict(MessageToDict(message, preserving_proto_field_name=True))
