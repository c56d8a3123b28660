"""The whole answer to a query, from a server that cuts each reply at its `maxRecordCount`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from .client import Client
from .layer import LayerError
from .where import KEYS_AT_ONCE

Form: TypeAlias = dict[str, Any]
Reply: TypeAlias = dict[str, Any]

_IDS_AT_ONCE = 1000


class Pager:
    def __init__(self, client: Client, description: Reply, object_id: str | None, key: str | None) -> None:
        """`key` is the field that a lookup asks by."""
        self._client, self._object_id, self._key = client, object_id, key
        self._limit = description.get("maxRecordCount")
        self._size = self._limit or _IDS_AT_ONCE
        self._can_page = (description.get("advancedQueryCapabilities") or {}).get("supportsPagination")

    def replies(self, form: Form) -> Iterator[Reply]:
        """Replies that between them hold every matching row, some perhaps twice."""
        seen: set[int] = set()
        paging = {"orderByFields": self._object_id, "resultRecordCount": self._size}
        can_page = self._can_page and self._object_id
        while True:
            reply = self._ask(form | paging | {"resultOffset": len(seen)} if can_page else form)
            yield reply
            more = reply.get("exceededTransferLimit", self._may_be_full(reply))
            if not seen and (not more or self._is_whole_by_count(form, reply)):
                return
            new = self._ids_in(reply) - seen
            seen |= new
            # A page with nothing new is empty, or comes from a server that ignores the offset.
            if not (more and can_page and new):
                break
        yield from self._the_rest(form, seen)

    def _may_be_full(self, reply: Reply) -> bool:
        """Some servers leave `exceededTransferLimit` out of a full page, and some do not state their limit."""
        rows = reply["features"]
        if self._key and len({row.get("attributes", {}).get(self._key) for row in rows}) == KEYS_AT_ONCE:
            return False  # Every key that was asked for has its row.
        return len(rows) >= (self._limit or 1)

    def _is_whole_by_count(self, form: Form, reply: Reply) -> bool:
        """The only check on a full page whose rows have no object id."""
        if self._object_id or reply.get("exceededTransferLimit"):
            return False
        counted = self._client.post("query", {"where": form["where"], "returnCountOnly": "true"})
        return counted.get("count") == len(reply["features"])

    def _the_rest(self, form: Form, seen: set[int]) -> Iterator[Reply]:
        """Fetch by id the rows that pages did not bring. A list of ids is never cut.

        Even after good pages there can be some: rows that slid onto a page already read while others were
        being deleted, and that a poll would otherwise take for orphans.
        """
        listing = self._ask({"where": form["where"], "returnIdsOnly": "true"}, "objectIds")
        yield listing
        missing = sorted(set(listing["objectIds"] or ()) - seen)
        size = min(self._size, _IDS_AT_ONCE)
        for start in range(0, len(missing), size):
            yield from self._by_ids(form, set(missing[start : start + size]))

    def _by_ids(self, form: Form, ids: set[int]) -> Iterator[Reply]:
        """This reply can be cut too. Rows that do not come even when asked for alone have been deleted."""
        while ids:
            reply = self._ask(form | {"objectIds": ",".join(map(str, sorted(ids)))})
            yield reply
            if ids.isdisjoint(brought := self._ids_in(reply)):
                if brought or reply.get("exceededTransferLimit"):
                    raise self._failure("cut its answer short, and will not give the rest. Narrow the query")
                return
            ids = ids - brought

    def _ask(self, form: Form, member: str = "features") -> Reply:
        reply = self._client.post("query", form)
        empty = member == "objectIds" and reply.get(member, False) is None
        if not (empty or isinstance(reply.get(member), list)):
            raise self._failure(f"answered a query with no list of {member}")
        return reply

    def _ids_in(self, reply: Reply) -> set[int]:
        try:
            return {row["attributes"][self._object_id] for row in reply["features"]}
        except (KeyError, TypeError):
            raise self._failure("cut its answer short, and its rows have no object id to page by") from None

    def _failure(self, what: str) -> LayerError:
        return LayerError(f"The layer {self._client.url} {what}.")
