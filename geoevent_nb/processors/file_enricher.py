"""FileEnricher: join each event to a row of a file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from ..io.arcgis.lookup import Lookup, Record
from ..io.feature_table import FeatureTable
from ..model.batch import Batch
from ..model.clock import NEVER
from ..model.definition import Definition
from ..model.event import Event
from ..model.keys import encode, key_of
from ..model.options import text
from ..service.built_in import BuiltIn
from ..service.form import AS_GIVEN, Form, LookupTable, Parameter, Sheet
from .shared.enrichment import ENRICHMENT, NO_KEY, NO_MATCH, Enrichment, EnrichmentPlan


class FileEnricher(BuiltIn):
    """Copy fields into each event from the matching row of a file, as the *Field Enricher (File)* does.

    The file is read once, here, so there is no cache to tune. Rows are matched as `FieldEnricher` matches them.

    Parameters
    ----------
    file : path, DataFrame or FeatureTable
        *File Name*: GeoEvent's CSV with types on line 2, or any other table that `FeatureTable` opens.
    file_field : str
        *File Join Field*.
    event_field : str
        *GeoEvent Join Field*: a field or a tag.
    fields : list of str, or str
        *Enrichment Fields*.
    target : {"new", "existing"}
        *Target Fields*. An event with no matching row passes with nulls in new fields, or else unchanged.
    tags : dict or str, optional
        *Field Tags*: `{tag: field}`, or tags separated by commas in the order of `fields`.
    definition : str, optional
        *New GeoEvent Definition Name*.
    encoding : str, default "utf-8"
        The encoding of a text file.
    name : str, optional
        The node's name.

    Examples
    --------
    The number 7 matches the text "7", and not "007".

    >>> import geoevent_nb as ge, pandas as pd
    >>> enricher = ge.FileEnricher(pd.DataFrame({"truck": [7], "driver": ["Ada"]}), "truck", "id", "driver")
    >>> [enricher.process({"id": id})[0]["driver"] for id in ("7", "007")]
    ['Ada', None]
    """

    def __init__(
        self,
        file: pd.DataFrame | FeatureTable | str | os.PathLike[str],
        file_field: str,
        event_field: str,
        fields: Sequence[str] | str,
        *,
        target: Literal["new", "existing"] = "new",
        tags: Mapping[str, str] | str | None = None,
        definition: str | None = None,
        encoding: str = "utf-8",
        name: str | None = None,
    ) -> None:
        self._enrichment = Enrichment(event_field, fields, target, tags, definition)
        self._table = file if isinstance(file, FeatureTable) else FeatureTable(file, encoding=encoding)
        self._lookup = Lookup(self._table, text(file_field, "file_field"), self._enrichment.fields)
        self.output_name, self.traits = definition, self._enrichment.traits()

    def prepare(self, definition: Definition) -> EnrichmentPlan:
        return self._enrichment.plan(definition, self._lookup.types)

    def handle(self, event: Event) -> Iterator[Event]:
        plan, otherwise = self.plan(event.definition), self._enrichment.without_a_record
        key = key_of(event[plan.key])
        record = None if key is None else self._records([key])[0]
        if key is None:
            self.count(NO_KEY, lambda: f"{otherwise}: its {plan.key} is null")
        elif record is None:
            self.count(
                NO_MATCH, lambda: f"{otherwise}: the file has no row with {self._lookup.field} = {key}"
            )
        else:
            self.say(lambda: f"enriched from the row with {self._lookup.field} = {key}", key=key)
        yield plan.enrich(event, record)

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        codes, keys = encode(batch[plan.key])
        records = self._records(keys)
        self.count_rows(NO_KEY, batch, codes < 0)
        self.count_rows(NO_MATCH, batch, np.array([*(record is None for record in records), False])[codes])
        return plan.enrich_batch(batch, records, codes)

    def _records(self, keys: Sequence[str]) -> list[Record | None]:
        histories, _ = self._lookup.ask(keys, NEVER, NEVER)
        return [histories[key].at(NEVER) for key in keys]

    def sandbox(self) -> None:
        self._lookup = self._lookup.for_replay()

    form = Form(
        "Field Enricher (File)",
        Parameter("Registered Folder", "dataStoreName", None, AS_GIVEN),
        # The name is of a file on the server, so it is never opened from here.
        Parameter(
            "File Name",
            "dataSourceName",
            "file",
            AS_GIVEN._replace(read=lambda name, server: server.layer(name)),
        ),
        Parameter("File Join Field", "dataJoinFieldName", "file_field"),
        *ENRICHMENT,
    )

    def sheet(self) -> Sheet:
        table = LookupTable(self._table, (self._lookup.field, *self._enrichment.fields), is_file=True)
        return self.form.fill({**self.settings, **self._enrichment.form_settings(), "file": table})

    def caption(self) -> str:
        return f"{', '.join(self._enrichment.fields)} by {self._enrichment.event_field}"
