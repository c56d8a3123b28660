"""`applyEdits`, in requests of a size that a server finishes in time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from .layer import Edits, LayerError

EDITS_AT_ONCE = 200  # Esri advises fewer than 250.
_ROLLED_BACK = 1003  # It only says that a row was rolled back because of another.


class _Edit(NamedTuple):
    kind: str  # "add", "update" or "delete".
    place: int  # Among those of its kind.
    value: Any


def send_edits(
    url: str, post: Callable[[dict[str, str]], dict[str, Any]], edits: Edits, keep_global_ids: bool
) -> list[int]:
    """Send Esri JSON features and object ids, and give the object ids of the added rows."""
    added: list[int] = []
    kept = 0
    for chunk in _chunks(edits, adds_apart=keep_global_ids):
        form = _form(chunk)
        if keep_global_ids and "adds" in form:
            form["useGlobalIds"] = "true"
        try:
            reply = post(form)
        except LayerError as error:
            doubt = " It may have kept this request's edits: query it to see." if error.may_be_applied else ""
            earlier = f" It kept the {kept:,} edits before this request." if kept else ""
            error.args = (f"{error.args[0]}{earlier}{doubt}",)
            raise
        _check(url, chunk, reply, kept)
        added += [result.get("objectId") for result in reply.get("addResults") or ()]
        kept += len(chunk)
    return added


def _chunks(edits: Edits, *, adds_apart: bool) -> Iterator[list[_Edit]]:
    """Deletes come first, so that a call that stops half way never leaves a row beside the one that it replaces.

    With `useGlobalIds`, a request could not name its other rows by object id. That is the need for `adds_apart`.
    """
    kinds = (("delete", edits.deletes), ("update", edits.updates), ("add", edits.adds))
    every = (_Edit(kind, place, value) for kind, values in kinds for place, value in enumerate(values))
    for _, group in groupby(every, lambda edit: adds_apart and edit.kind == "add"):
        run = list(group)
        yield from (run[start : start + EDITS_AT_ONCE] for start in range(0, len(run), EDITS_AT_ONCE))


def _by_kind(chunk: list[_Edit]) -> dict[str, list[_Edit]]:
    return {kind: list(group) for kind, group in groupby(chunk, lambda edit: edit.kind)}


def _form(chunk: list[_Edit]) -> dict[str, str]:
    form = {"rollbackOnFailure": "true"}
    for kind, edits in _by_kind(chunk).items():
        values = [edit.value for edit in edits]
        form[f"{kind}s"] = ",".join(map(str, values)) if kind == "delete" else json.dumps(values)
    return form


def _check(url: str, chunk: list[_Edit], reply: dict[str, Any], kept: int) -> None:
    results = [
        pair
        for kind, edits in _by_kind(chunk).items()
        for pair in zip(edits, reply.get(f"{kind}Results") or (), strict=False)
    ]
    if refused := [
        (edit, result.get("error") or {}) for edit, result in results if not result.get("success")
    ]:
        edit, error = min(refused, key=lambda refusal: refusal[1].get("code") == _ROLLED_BACK)
        kept += len(results) - len(refused)
        raise LayerError(
            f"The layer {url} refused {edit.kind} {edit.place} (counting from 0): {error.get('description')} "
            + (f"It kept {kept:,} of the other edits." if kept else "No edit was kept.")
        )
    if len(results) != len(chunk):
        raise LayerError(f"The layer {url} did not confirm every edit. Query it to see what it kept.")
