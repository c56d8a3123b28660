"""PollDecoder: a server's whole answer as a batch. A part of one would orphan the tracks that it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.batch import Batch
from ...model.errors import InputError
from ...schema.frames import to_batch
from ...schema.origin import Origin
from ..files.tables import tables_of_bytes
from ..formats.table import Request, Table
from .decoder import Decoder, distinct_warnings, has_definition
from .inference import sent_fields

_ANSWER = "The answer"


class Answer(NamedTuple):
    body: bytes | pd.DataFrame
    rows: int | None = None  # How many it should have, where the server can say.


class PollDecoder(Decoder):
    _reads_polls = True

    def poll(self, given: Answer) -> Batch | None:
        """None for an empty poll. Whatever may be less than the whole answer is an error."""
        answer = given.body
        if isinstance(answer, pd.DataFrame) and has_definition(answer):
            return self._named(to_batch(answer.copy())) if len(answer) else None
        inference, request = self._inference.begin()
        with distinct_warnings() as doubts:
            if isinstance(answer, pd.DataFrame):
                table = Table(answer, Origin([_ANSWER]), "DataFrame")
            else:
                table = self._whole(answer, request)
            if doubts:
                raise InputError(doubts[0])
            if len(table.rows) < (given.rows or 0):
                raise InputError(
                    f"{_ANSWER} has {len(table.rows):,} of the layer's {given.rows:,} rows. "
                    "Use PollLayer, which asks for every page."
                )
            if not len(table.rows):
                return None
            batch = inference.batch(table, table.origin)
            track = batch.definition.tags.get("TRACK_ID")
            if track is not None and pd.isna(batch[track]).all():
                raise InputError(f"{_ANSWER} has rows, but none with a {track!r}.")
            if inference.misfits:
                raise InputError(next(iter(inference.misfits.values())))
        if batch.definition.tags:  # A server's notice must not settle the definition.
            self._inference = inference
        return batch

    def _whole(self, answer: bytes, request: Request) -> Table:
        if answer.strip(b"\xef\xbb\xbf \t\r\n") in (b"", b"{}"):
            raise InputError(f"{_ANSWER} is blank. An empty poll is an empty list, or a header with no rows.")
        table, *more = tables_of_bytes(answer, request, _ANSWER)
        if isinstance(table.rows, pa.Table):
            rows = pa.concat_tables([block.rows for block in (table, *more)])
            lines = np.concatenate([np.asarray(block.origin.numbers) for block in (table, *more)])
            rows = rows.drop_columns([name for name in table.unnamed if not any(rows[name].to_pylist())])
            table = replace(table, rows=rows, origin=replace(table.origin, numbers=lines))
            if not len(rows) and not self._is_our_header(rows.column_names):
                start = answer[:100].decode(errors="replace")
                raise InputError(f"{_ANSWER} is neither JSON, XML nor this feed's CSV: {start!r}.")
        return table

    def _is_our_header(self, header: Sequence[str]) -> bool:
        names, known = {name.casefold() for name in header}, self._inference.definition
        return len(names) > 1 if known is None else names >= {name.casefold() for name in sent_fields(known)}
