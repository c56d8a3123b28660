"""GTFS-Realtime's messages, decoded from protobuf or in the JSON that mirrors it."""

from __future__ import annotations

import re
from typing import Any

from ...model.errors import InputError
from .records import Record
from .table import Request, choose_layer, library

_KINDS = ("vehicle", "trip_update", "tripUpdate", "alert")
# A message starts with its header, and that with its version, such as "2.0".
SIGNATURE = re.compile(rb"\n.{1,2}\n[\x01-\x08]\d", re.DOTALL)


def is_message(document: Record) -> bool:
    header, entities = document.get("header"), document.get("entity")
    if not isinstance(header, dict):
        return False
    if entities is None:
        return not header.keys().isdisjoint({"gtfs_realtime_version", "gtfsRealtimeVersion"})
    return isinstance(entities, list) and all(type(each) is dict and _kind(each) != "" for each in entities)


def entities_of(message: Record, request: Request, source: str) -> list[Record]:
    """Those of one kind: vehicles if there are any, unless `layer` asks for another."""
    if not request.feed and message["header"].get("incrementality") in ("DIFFERENTIAL", 1):
        raise InputError(f"{source} lists only what has changed, so it is no poll: it says DIFFERENTIAL.")
    entities = [each for each in message.get("entity") or () if _kind(each)]
    present = {_kind(each) for each in entities}
    kind = next((kind for kind in _KINDS if kind in present), "vehicle")
    if request.layer not in (None, "entity"):
        kind = choose_layer(_KINDS, request.layer, source, "kind of entity")
    entities = [each for each in entities if _kind(each) == kind]
    # A vehicle need not say when it was measured. The header's time is then the nearest that there is.
    made = message["header"].get("timestamp")
    if made and any(_is_set(each[kind].get("timestamp")) for each in entities):
        for each in entities:
            if not _is_set(each[kind].get("timestamp")):
                each[kind]["timestamp"] = made
    return entities


def _is_set(timestamp: Any) -> bool:
    return timestamp not in (None, 0, "0")


def _kind(entity: Record) -> str | None:
    """None for one that is deleted or is no event, and "" for what is no entity at all."""
    if entity.get("is_deleted") or entity.get("isDeleted") or entity.keys() & {"shape", "trip_modifications"}:
        return None
    other = None if entity.keys() <= {"id", "stop"} else ""
    return next((kind for kind in _KINDS if isinstance(entity.get(kind), dict)), other)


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
        raise InputError(f"{source} is not a whole GTFS-Realtime message. It may be cut off.")
    # Protobuf merges messages that follow one another, and keeps only the last header.
    are_merged = len(body) > message.ByteSize() and len(SIGNATURE.findall(body)) > 1
    times = (each.vehicle.timestamp or each.trip_update.timestamp for each in message.entity)
    if are_merged and not all(times):
        raise InputError(
            f"{source} holds several GTFS-Realtime messages, one after another, and only the last one's time "
            "can be read. Save each in a file of its own, and read the folder."
        )
    return dict(MessageToDict(message, preserving_proto_field_name=True))
