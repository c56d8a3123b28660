"""PollDecoder: a server's whole answer as a batch. A part of one would orphan the tracks that it lacks."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from ...model.errors import InputError
from ...schema.frames import to_batch
from ...schema.origin import Origin
from ...schema.reading import AmbiguousReading
from .decoder import Decoded, Decoder, RecordFault, distinct_warnings, has_definition
from .raw_tables import RawTable, of_whole

_ANSWER = "The answer"


class Answer(NamedTuple):
    body: bytes | pd.DataFrame
    rows: int | None = None  # How many it should have, where the server can say.


class PollDecoder(Decoder):
    """The first poll that has rows is the sample."""

    reads_polls = True

    def poll(self, answer: Answer) -> Decoded:
        """One batch, or none for an empty poll. Whatever may be less than the whole answer is an error."""
        body = answer.body
        if isinstance(body, pd.DataFrame) and has_definition(body):
            return (
                Decoded([body], [self._named(to_batch(body.copy()))], [{}]) if len(body) else Decoded([body])
            )
        if not len(raw := self._stream.aligned(self._whole(answer))):
            return Decoded([body])
        try:
            with distinct_warnings():
                stream, batch, misfits, spellings = self._stream.cast(raw, Origin([_ANSWER]))
                track = batch.definition.tags.get("TRACK_ID")
                if track is not None and pd.isna(batch[track]).all():
                    raise InputError(f"{_ANSWER} has rows, but none with a {track!r}.")
                if misfits and stream.like:
                    raise InputError(next(iter(misfits.values())))
        except AmbiguousReading as error:
            self.ambiguity = error if self._stream.is_unsettled else None
            raise
        if batch.definition.tags:  # A server's notice must not settle the definition.
            self._stream = stream
        decoded = Decoded([body], [batch], [spellings])
        decoded.faults = [
            RecordFault(row, "not a number", f"{why} It is null.", f"Row {row + 1}")
            for row, why in misfits.items()
        ]
        return decoded

    def _whole(self, answer: Answer) -> RawTable:
        body = answer.body
        if isinstance(body, bytes) and body.strip(b"\xef\xbb\xbf \t\r\n") in (b"", b"{}"):
            raise InputError(f"{_ANSWER} is blank. An empty poll is an empty list, or a header with no rows.")
        with distinct_warnings() as doubts:
            raw = of_whole(body, 0, self._request, _ANSWER)
            if doubts:
                raise InputError(doubts[0])
        if len(raw) < (answer.rows or 0):
            raise InputError(
                f"{_ANSWER} has {len(raw):,} of the layer's {answer.rows:,} rows. "
                "Use PollLayer, which asks for every page."
            )
        if not len(raw) and raw.table.separator and not self._is_our_header(raw.columns):
            start = bytes(body[:100]).decode(errors="replace")
            raise InputError(f"{_ANSWER} is neither JSON, XML nor this feed's CSV: {start!r}.")
        return raw

    def _is_our_header(self, header: Collection[str]) -> bool:
        names, known = {name.casefold() for name in header}, self._stream.definition
        if known is None:
            return len(names) > 1
        made = {known.tags.get("GEOMETRY"), known.tags.get("TIME_START")}
        return names >= {name.casefold() for name in known.fields if name not in made}
