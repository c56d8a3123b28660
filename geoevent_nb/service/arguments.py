"""The Python that rebuilds a processor, from the arguments that it was made with."""

from __future__ import annotations

import datetime as dt
import inspect
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..expressions.conditions import Condition
from ..geofences.store import Geofences
from ..io.arcgis.layer import Layer
from ..io.feature_table import FeatureTable
from ..model.clock import show_duration
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.options import text
from ..model.variables import notebook_variables, reference_to, variable_that


class Construction(NamedTuple):
    """The call that made a processor, from which come its `settings`, its `repr` and its variants."""

    cls: type
    args: tuple[Any, ...]
    options: Mapping[str, Any]
    name: str | None = None  # The name that the user gave it.
    label: str | None = None  # The name that a service gave it, if the user gave none.

    @property
    def shown_name(self) -> str:
        """The user's name for it, else the service's, else its class's."""
        return self.name or self.label or self.cls.__name__

    def renamed(self, name: str) -> Construction:
        return self._replace(name=text(name, "name"))

    def bound(self) -> inspect.BoundArguments:
        """The arguments matched to the constructor's parameters, without `name`."""
        signature = inspect.signature(self.cls.__init__)  # type: ignore[misc]
        parameters = list(signature.parameters.values())[1:]
        options = {option: value for option, value in self.options.items() if option != "name"}
        return signature.replace(parameters=parameters).bind_partial(*self.args, **options)

    def settings(self) -> Mapping[str, Any]:
        """Every argument by name, defaults included, read-only."""
        bound = self.bound()
        bound.apply_defaults()
        settings: dict[str, Any] = {}
        for option, value in bound.arguments.items():
            is_the_rest = bound.signature.parameters[option].kind is inspect.Parameter.VAR_KEYWORD
            settings |= value if is_the_rest else {option: _own(value)}
        settings.pop("name", None)
        return MappingProxyType(settings)

    def detached(self) -> Construction:
        """The same call with its own copies of lists and dicts, so that the caller's later changes do not show."""
        options = {option: _own(value) for option, value in self.options.items()}
        return self._replace(args=tuple(map(_own, self.args)), options=options)

    def source(self) -> str:
        """The call as Python, without the options that are at their defaults."""
        bound = self.bound()
        parts = [source_of(value) for value in bound.args[: len(self.args)]]
        for option, value in self.options.items():
            parameter = bound.signature.parameters.get(option)
            is_default = (
                parameter is not None
                and type(value) is type(parameter.default)
                and value == parameter.default
            )
            if option != "name" and not is_default:
                parts.append(f"{option}={source_of(value)}")
        if self.name is not None:
            parts.append(f"name={self.name!r}")
        return f"{_class_source(self.cls)}({', '.join(parts)})"


def _own(value: Any) -> Any:
    return value.copy() if type(value) in (list, dict, set) else value


def source_of(value: Any) -> str:
    """An argument as Python that gives it in the user's notebook."""
    if isinstance(value, np.generic) and not isinstance(value, np.timedelta64 | np.datetime64):
        value = value.item()
    match value:
        case None | bool() | int() | str() | bytes() | range() | Condition():
            return repr(value)
        case float():
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        case dt.timedelta() | np.timedelta64():
            return repr(show_duration(pd.Timedelta(value).value))
        case PurePath() | dt.datetime():
            return repr(str(value))
        case Definition():
            return f"ge.{value!r}"
        case Geofences():
            return value.source()
        case Layer():
            return _layer_source(value)
        case _ if isinstance(value, Mapping | list) or type(value) is tuple:
            return _collection_source(value)
        case type():
            return _class_source(value)
    return reference_to(value, "table" if isinstance(value, pd.DataFrame) else type(value).__name__)


def _collection_source(values: Any) -> str:
    if isinstance(values, Mapping):
        return "{" + ", ".join(f"{source_of(key)}: {source_of(item)}" for key, item in values.items()) + "}"
    items = ", ".join(map(source_of, values))
    return f"[{items}]" if isinstance(values, list) else f"({items}{',' * (len(values) == 1)})"


def _class_source(cls: type) -> str:
    if cls.__module__.startswith("geoevent_nb."):
        return f"ge.{cls.__name__}"
    if cls.__module__ == "builtins" or notebook_variables() is None:
        return cls.__name__
    # A cell that is run again defines its class anew, under the same name.
    named = (notebook_variables() or {}).get(cls.__name__)
    is_named = isinstance(named, type) and named.__module__ == cls.__module__
    return cls.__name__ if is_named else reference_to(cls, cls.__name__)


def _layer_source(layer: Layer) -> str:
    """A layer's own repr says `data` for the frame that it was made from, and `token` for its token."""
    if name := variable_that(lambda other: other is layer):
        return name
    written = f"ge.{layer!r}"
    if isinstance(layer, FeatureTable) and written.startswith("ge.FeatureTable(data"):
        frame = variable_that(lambda other: _is_made_from(layer, other))
        return written.replace("data", frame, 1) if frame else reference_to(layer, "table")
    return reference_to(layer, "layer") if ", token=token" in written else written


def _is_made_from(table: FeatureTable, frame: Any) -> bool:
    if not isinstance(frame, pd.DataFrame) or len(frame) != len(table):
        return False
    with suppress(InputError):
        return bool(FeatureTable(frame, valid_from=table.valid_from).query().equals(table.query()))
    return False
