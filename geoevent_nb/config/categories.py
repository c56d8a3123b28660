"""The server has one store of geofences, so two sets that share a category here must be filed apart there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from itertools import count

import geopandas as gpd
import regex

from ..expressions.conditions import with_fences
from ..geofences.store import Geofences
from ..model.errors import listed
from ..service.node import Node
from ..service.traits import fences_of, settings_of, with_settings
from .resources import MissingFences


class Categories:
    """The first set to use a category keeps it. Another, with other fences in it, gets `Category 2`."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        sets = [each for node in nodes for each in fences_of(node) if not isinstance(each, MissingFences)]
        contents = dict.fromkeys(item for each in sets for item in _contents(each).items())
        taken = {category for category, _ in contents}
        self._filed: dict[tuple[str, object], str] = {}
        for category, content in contents:
            numbered = (f"{category} {number}" for number in count(2))
            is_first = category not in self._filed.values()
            taken.add(free := category if is_first else next(name for name in numbered if name not in taken))
            self._filed[category, content] = free
        self._shared = {category for (category, _), filed in self._filed.items() if filed != category}

    def refiled(self, node: Node) -> Node:
        """The node with its fences under the server's categories."""
        if not any(map(self._moves, fences_of(node))):
            return node
        settings = settings_of(node).items()
        changed = {option: with_fences(value, self._refile) for option, value in settings}
        return with_settings(
            node, **{option: changed[option] for option, value in settings if changed[option] is not value}
        )

    def warnings(self, node: Node) -> list[str]:
        warnings = (
            f"Two sets of geofences have the category {category}, and the server would mix them. Import "
            f"{_in_words(fences)} as the category {filed}."
            for fences in fences_of(node)
            for category, filed in self._moves(fences).items()
            if filed != category
        )
        return list(dict.fromkeys(warnings))

    def _moves(self, fences: Geofences) -> dict[str, str]:
        """Where each of a set's categories goes. It is empty if none is shared."""
        if not self._shared or isinstance(fences, MissingFences):
            return {}
        moves = {category: self._filed[category, content] for category, content in _contents(fences).items()}
        return moves if self._shared & moves.keys() else {}

    def _refile(self, fences: Geofences) -> Geofences:
        if not (moves := self._moves(fences)):
            return fences
        whole, selected = _whole(fences), fences.frame
        twin = Geofences(whole.assign(category=whole["category"].map(moves)), **asdict(fences.settings))
        # Spelled out, since a pattern such as .*/Depot would select from both sets.
        is_whole = len(selected) == whole["category"].isin(selected["category"]).sum()
        return twin.select(
            f"{_any_of(selected['category'].map(moves))}/{'.*' if is_whole else _any_of(selected['name'])}"
        )


def _whole(fences: Geofences) -> gpd.GeoDataFrame:
    """All the fences that these were selected from, which is what the server would hold."""
    return fences.whole_index().table


def _in_words(fences: Geofences) -> str:
    return fences.derivation or f"the set with {listed(_whole(fences)['name'], 3)}"


def _contents(fences: Geofences) -> dict[str, object]:
    """What tells each category's fences from others under the same category."""
    return {
        str(category): frozenset(zip(rows["name"], rows.geometry.to_wkb(), strict=True))
        for category, rows in _whole(fences).groupby("category", sort=False)
    }


def _any_of(names: Iterable[str]) -> str:
    return "|".join(
        regex.escape(name, literal_spaces=True).replace("/", r"\x2f") for name in dict.fromkeys(names)
    )
