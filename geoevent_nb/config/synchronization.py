"""Synced fences on the server: their source ends in an output, which a synchronization rule reads back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..geofences.synced.rule import SyncOptions
from ..model.clock import SECOND, in_seconds
from ..model.definition import Definition
from ..processors.field_calculator import FieldCalculator
from ..service.graph import Link
from .step import OUTPUT, RULE, Step

PURGE = "Remove expired geofences"
_END = "fence_end"
_MILLISECOND = SECOND // 1000


def sync_steps(
    name: str, options: SyncOptions, links: tuple[Link, ...], arriving: Sequence[Definition], category: str
) -> Iterator[Step]:
    """The steps in place of the node that holds the fences. `category` is theirs on the server."""
    if options.expire is not None:
        yield (calculator := _end_step(name, options.expire, options.every, links))
        links = (Link(calculator.node),)
    name_field = _field(options.name_field or "TRACK_ID", arriving)
    boxes = {"Category": category}
    if options.category_field is not None:
        boxes = {"Category Field": _field(options.category_field, arriving)}
    boxes |= {"Name Field": name_field} | ({} if options.expire is None else {"Time Extent End": _END})
    if options.every is None:
        yield Step(
            name, OUTPUT, {"Connector": "Send Features to a Stream Service", "Stream Service": name}, links
        )
        rule = Step(name, RULE, {"Stream Service": name} | boxes)
        rule.notes.append(
            "A fence takes a moment to come back through the stream service. Here it takes none."
        )
    else:
        output = {
            "Connector": "Update a Feature",
            "Service": name,
            "Unique Feature Identifier Field": name_field,
        }
        yield Step(name, OUTPUT, output, links)
        refresh = {"Refresh Interval (seconds)": in_seconds(max(options.every, SECOND))}
        rule = Step(
            name, RULE, {"Feature Service": name} | boxes | refresh, cannot=list(_beyond_a_layer(options))
        )
        rule.notes.append(
            "The server adds the layer's time to reply to each interval, so its moments drift from ours."
        )
    if options.expire is None:
        rule.notes.append(f"These fences have no end, so they stay even with {PURGE} on.")
    if options.category_field is not None:
        rule.notes.append(
            "Its categories come from a field, so a pattern of .* selects the server's other fences too."
        )
    yield rule


def _end_step(name: str, expire: int, every: int | None, links: tuple[Link, ...]) -> Step:
    """A Field Calculator that writes when the fence ends, which with `every` is at a synchronization."""
    end = f"receivedTime() + {-(-expire // _MILLISECOND)}"
    if every is not None and (step := every // _MILLISECOND) > 1:
        end = f"({end} + {step - 1}) / {step} * {step}"
    sheet = FieldCalculator(end, _END, type="Date", definition=name).sheet()
    boxes = {
        label: str(each[0] if isinstance(each, tuple) else each) for label, each in sheet.parameters.items()
    }
    return Step(f"{name} end", FieldCalculator.form.title, boxes, links)


def _field(wanted: str, arriving: Sequence[Definition]) -> str:
    """A rule reads a layer, whose fields have no tags."""
    found = (each.tags.get(wanted) or each.find(wanted) for each in arriving)
    return next(filter(None, found), wanted)


def _beyond_a_layer(options: SyncOptions) -> Iterator[str]:
    if options.every is not None and options.every < SECOND:
        yield "A rule reads a feature service at most once a second. Leave out every=, for a stream service."
    if options.category_field is not None:
        yield "The layer has one row for each name, so a name cannot be in two categories at once."
