"""The server has one store of geofences. This files a service's sets in it, so that each node gets its own fences."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count

import geopandas as gpd
import pandas as pd
import regex

from ..geofences.index.fence_index import FenceIndex
from ..geofences.patterns import sides_of
from ..geofences.store import Geofences
from ..geofences.synced.rule import SyncRule
from ..geofences.table import DEFAULT_CATEGORY, END, START
from ..model.clock import NEVER
from .resources import MissingFences

_MOST_SPELLED_OUT = 10
Contents = Mapping[str, Hashable]  # What each fence of a category is, by its name.


class FenceStore:
    """The first set to use a category keeps it, and another with other fences in it gets `Category 2`.

    Buffered fences never take the category of their originals, which the server may hold already. They go in one
    such as `Berths buffer 50m`, which the buffers of several selections share.
    """

    def __init__(
        self,
        sets: Iterable[Geofences],
        *,
        keeping: Iterable[Geofences] = (),
        successors: Mapping[SyncRule, SyncRule] = {},
    ) -> None:
        """`keeping` is the sets whose categories show in events, and so stay as they are if they can.

        `successors` has, for a rule in a new version of a service, the one whose place it takes.
        """
        self._contents: dict[str, dict[str, Hashable]] = {}
        self._filed: dict[FenceIndex, dict[str, str]] = {}
        self._synced: dict[SyncRule, str] = {}
        for fences, keeps in [*((each, True) for each in keeping), *((each, False) for each in sets)]:
            whole = fences.whole_index()
            if fences.sync is not None:
                self._file_synced(fences.sync, successors.get(fences.sync, fences.sync))
            elif not isinstance(fences, MissingFences) and whole not in self._filed:
                suffix = "" if keeps else _buffer_words(fences)
                self._filed[whole] = self._file(whole.table, suffix)

    def _file_synced(self, rule: SyncRule, first: SyncRule) -> None:
        """Nobody knows which names a feed will bring, so its fences share their category with no others."""
        wanted, contents = _category(rule), {"": first}
        names = (wanted if number == 1 else f"{wanted} {number}" for number in count(1))
        self._synced[rule] = next(name for name in names if self._fits(name, contents, False))
        self._contents[self._synced[rule]] = dict(contents)

    def category_of(self, rule: SyncRule) -> str:
        return self._synced[rule]

    def has_given_fences(self) -> bool:
        return bool(self._filed)

    def _file(self, table: gpd.GeoDataFrame, suffix: str) -> dict[str, str]:
        filed: dict[str, str] = {}
        groups = table.groupby("category", sort=False)
        for category, rows in groups:
            contents, wanted = _contents(rows), f"{category}{suffix}"
            names = (wanted if number == 1 else f"{wanted} {number}" for number in count(1))
            free = (name for name in names if name not in filed.values())
            shares = bool(suffix) and len(groups) == 1
            filed[category] = name = next(name for name in free if self._fits(name, contents, shares))
            self._contents.setdefault(name, {}).update(contents)
        return filed

    def _fits(self, category: str, contents: Contents, shares: bool) -> bool:
        held = self._contents.get(category, contents)
        return (
            all(held.get(name, each) == each for name, each in contents.items())
            if shares
            else held == contents
        )

    def is_refiled(self, fences: Geofences) -> bool:
        if (rule := fences.sync) is not None:
            return rule.options.category_field is None and self._synced[rule] != _category(rule)
        return any(ours != theirs for ours, theirs in self._filed.get(fences.whole_index(), {}).items())

    def pattern(self, fences: Geofences) -> str:
        """What selects these fences on the server, and no others."""
        if isinstance(fences, MissingFences):
            return fences.pattern()
        if fences.sync is not None:
            return self._synced_pattern(fences, fences.sync)
        filed, indexes = self._filed[fences.whole_index()], fences.indexes()
        categories = list(
            dict.fromkeys(filed.get(each, each) for index in indexes for each in index.categories)
        )
        names = list(dict.fromkeys(name for index in indexes for name in index.names))
        is_all = {name for each in categories for name in self._contents.get(each, ())} <= set(names)
        if fences.derivation:
            chosen = ".*" if is_all and len(names) > _MOST_SPELLED_OUT else _any_of(names)
        elif len(fences.patterns) == 1:
            chosen = fences.patterns[0].split("/", 1)[-1]
        else:
            chosen = ".*" if is_all else _any_of(names)
        return f"{_any_of(categories)}/{chosen}"

    def _synced_pattern(self, fences: Geofences, rule: SyncRule) -> str:
        categories, names = zip(*map(sides_of, fences.patterns or [".*"]), strict=True)
        if rule.options.category_field is not None:
            return f"{_all_of(categories)}/{_all_of(names)}"
        is_selected = all(regex.fullmatch(each, _category(rule)) for each in categories)
        return f"{_any_of([self._synced[rule]])}/{_all_of(names) if is_selected else '(?!)'}"

    def to_import(self, sets: Iterable[Geofences]) -> dict[str, gpd.GeoDataFrame]:
        """By the server's category, the fences that it must hold for these sets: names, times and shapes alone."""
        used: dict[FenceIndex, set[str]] = {}
        for fences in sets:
            if not isinstance(fences, MissingFences) and fences.sync is None:
                used.setdefault(fences.whole_index(), set()).update(fences.index_at(NEVER).categories)
        parts: dict[str, list[gpd.GeoDataFrame]] = {}
        for whole, categories in used.items():
            table = whole.table.filter(["category", "name", START, END, "geometry"])
            for category, rows in table[table["category"].isin(categories)].groupby("category", sort=False):
                filed = self._filed[whole][category]
                parts.setdefault(filed, []).append(rows.assign(category=filed))
        return {
            category: pd.concat([each.to_crs(frames[0].crs) for each in frames]).drop_duplicates("name")
            for category, frames in parts.items()
        }


def _category(rule: SyncRule) -> str:
    return rule.options.category or DEFAULT_CATEGORY


def _all_of(patterns: Sequence[str]) -> str:
    """One regular expression for the texts that match all of these."""
    return "".join(f"(?=(?:{each})$)" for each in patterns[:-1]) + (
        f"(?:{patterns[-1]})" if patterns[1:] else patterns[-1]
    )


def _buffer_words(fences: Geofences) -> str:
    """Such as " buffer 50m", for fences that are a buffer of others."""
    found = regex.search(r"\.buffer\('?([^']*?)(\.0)?'?\)$", fences.derivation or "")
    return "" if found is None else " buffer " + regex.sub(r"[^\w -]", "_", found[1])


def _contents(rows: gpd.GeoDataFrame) -> dict[str, Hashable]:
    times = [rows[column].astype(str).tolist() for column in (START, END) if column in rows]
    return dict(zip(rows["name"], zip(rows.geometry.to_wkb(), *times, strict=True), strict=True))


def _any_of(names: Iterable[str]) -> str:
    return "|".join(regex.sub(r"([^\w /-])", r"\\\1", name).replace("/", r"\x2f") for name in names)
