"""The replay that a saved page is made from, which has only what the page may hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence, Set

from ...model.batch import Batch
from ...model.columns import nulls, objects, to_python
from ...model.errors import InputError, listed
from ...runners.stepping.playback import Playback
from ..group_members import Member, needed_members, with_only
from ..privacy import PageDisclosure, hidden_fields, needed_fields
from .replay import SteppedReplay
from .service_view import ServiceView


def private_replay(
    original: SteppedReplay,
    sides: Sequence[ServiceView],
    tracks: Sequence[str] | None,
    fields: Collection[str],
) -> SteppedReplay:
    """The same replay on a feed whose other fields are null, so that no node can pass on what it never had."""
    playbacks, locations = [side.playback for side in sides], original.locations
    every = {field for each in original.timeline.definitions for field in each.fields}
    left_out = every - needed_fields(playbacks, [*locations.name_fields, *fields])
    if (
        blanked := _blanked(playbacks, left_out)
    ) is None:  # Some node depends on a field that it does not declare.
        left_out = {field for field in left_out if _blanked(playbacks, {field}) is not None}
        if (blanked := _blanked(playbacks, left_out)) is None:
            raise InputError(
                f"The service gives other results without {listed(sorted(left_out))}, which a page leaves out. Name "
                "those that it needs, as in save(path, fields=[...])."
            )
    if members := needed_members(playbacks, fields):
        blanked = _blanked(playbacks, left_out, members) or blanked
    others = [] if tracks is None else [each for each in locations.tracks.names if each not in tracks]
    own = [*(tracks or ()), *(locations.names.get(each, "").strip() for each in tracks or ())]
    disclosure = PageDisclosure(
        [
            *(each.graph for each in playbacks),
            *(each for side in sides for each in side.findings.fixed_graphs),
        ],
        hidden_fields=hidden_fields(playbacks, left_out, fields),
        keys=None if tracks is None else {key for each in tracks for key in original.subject(each).keys},
        other_tracks={*others, *(locations.names.get(each, "").strip() for each in others)} - set(own),
        plain_words={*every, *original.keys.feeds, *locations.tracks.names, *sides[0].fences.tones},
    )
    replay = SteppedReplay(
        {side.title: each for side, each in zip(sides, blanked, strict=True)}, (), disclosure
    )
    for side, same in zip(sides, replay.sides, strict=True):
        same.show_findings([each.finding for each in side.findings.all])
    replay.bookmarks = {name: each for name, each in original.bookmarks.items() if name != "difference"}
    replay.bookmarks |= original.differences(sides)
    replay.refresh()
    return replay


def _blanked(
    playbacks: Sequence[Playback], fields: Set[str], members: Mapping[str, set[Member]] | None = None
) -> Sequence[Playback] | None:
    """The same replays with these fields null and only these members of groups, or None if any node then differs."""

    def blank(batch: Batch) -> Batch:
        kinds = {name: kind.nullable() for name, kind in batch.definition.fields.items() if name in fields}
        definition = batch.definition.replaced(fields=batch.definition.fields | kinds)
        groups = {
            name: objects([with_only(each, own) for each in to_python(batch[name])])
            for name, own in (members or {}).items()
            if name in definition.fields
        }
        return batch.derive(
            definition, groups | {name: nulls(kind, len(batch)) for name, kind in kinds.items()}
        )

    def counts(playback: Playback) -> list[object]:
        sources = [each.positions.tolist() for each in playback.outputs.values()]
        return [*sources, *(node.counts for node in playback.end.graph.nodes.values())]

    if not fields and not members:
        return playbacks
    days = {day: day.mapped(blank) for day in {each.timeline for each in playbacks}}
    try:
        again = [Playback(each.service, days[each.timeline], studied=True) for each in playbacks]
    except Exception:  # A user's processor may raise anything at a null.
        return None
    return again if list(map(counts, again)) == list(map(counts, playbacks)) else None
