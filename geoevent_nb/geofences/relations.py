"""GeoEvent's twelve spatial operators. The event is the subject: `contains` means it contains the fence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import shapely

from ..model.options import one_of

Predicate = Callable[..., np.ndarray]
SpatialOperator = Literal[
    "inside",
    "outside",
    "enter",
    "exit",
    "contains",
    "crosses",
    "disjoint",
    "equals",
    "intersects",
    "overlaps",
    "touches",
    "within",
]


@dataclass(frozen=True)
class Operator:
    """One of GeoEvent's spatial operators, with the words that explanations use for it."""

    name: str
    predicate: Predicate
    """Takes the fence first, since that is the prepared one."""
    holds: str
    fails: str
    """Words for explanations: "truck 7 {holds} Depot", "truck 7 {fails} any fence"."""
    negated: bool = False
    """It matches the fences for which the predicate is false."""
    cached: bool = False
    """It matches a change in the predicate, so it needs the track's previous location."""

    @cached_property
    def is_hit_test(self) -> bool:
        """Whether, for a point, the predicate only asks if the point is on the fence."""
        return self.predicate in (shapely.covers, shapely.intersects)

    def __reduce__(self) -> tuple[Callable[[str], "Operator"], tuple[str]]:
        return operator_named, (self.name,)


OPERATORS = {
    operator.name: operator
    for operator in (
        Operator("inside", shapely.covers, "is inside", "is not inside"),
        Operator("outside", shapely.intersects, "is outside", "is not outside", negated=True),
        Operator("enter", shapely.covers, "entered", "did not enter", cached=True),
        Operator("exit", shapely.covers, "left", "did not leave", cached=True),
        Operator("contains", shapely.within, "contains", "does not contain"),
        Operator("crosses", shapely.crosses, "crosses", "does not cross"),
        Operator("disjoint", shapely.intersects, "is disjoint from", "is not disjoint from", negated=True),
        Operator("equals", shapely.equals, "equals", "does not equal"),
        Operator("intersects", shapely.intersects, "intersects", "does not intersect"),
        Operator("overlaps", shapely.overlaps, "overlaps", "does not overlap"),
        Operator("touches", shapely.touches, "touches", "does not touch"),
        Operator("within", shapely.contains, "is within", "is not within"),
    )
}
INSIDE, INTERSECTS = OPERATORS["inside"], OPERATORS["intersects"]


def operator_named(name: str) -> Operator:
    """The operator of that name, in any letter case."""
    return OPERATORS[one_of(name, list(OPERATORS), "operator")]


def split_operator(operator: str) -> tuple[Any, Any]:
    """The server's `OUTSIDE_ALL` as `outside` and `all`. The second is None if it does not say."""
    name = "".join(filter(str.isalpha, operator)).lower()
    return (name[:-3], name[-3:]) if name.endswith(("any", "all")) else (name, None)
