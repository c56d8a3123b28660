"""The Python that rebuilds a processor, from the arguments that it was made with."""

from __future__ import annotations

import datetime as dt
import inspect
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..expressions.conditions import Condition
from ..geofences.store import Geofences
from ..io.arcgis.layer import Layer
from ..io.feature_table import FeatureTable
from ..model.clock import show_duration
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.variables import notebook_variables, reference_to, variable_that

if TYPE_CHECKING:
    from .processor import Processor


def bound_arguments(processor: Processor) -> inspect.BoundArguments:
    """The constructor's arguments, without `name`."""
    args, options = processor._processor_call
    signature = inspect.signature(type(processor).__init__)
    parameters = list(signature.parameters.values())[1:]
    options = {option: value for option, value in options.items() if option != "name"}
    return signature.replace(parameters=parameters).bind_partial(*args, **options)


def arguments_by_name(processor: Processor) -> Mapping[str, Any]:
    bound = bound_arguments(processor)
    bound.apply_defaults()
    settings: dict[str, Any] = {}
    for option, value in bound.arguments.items():
        is_the_rest = bound.signature.parameters[option].kind is inspect.Parameter.VAR_KEYWORD
        settings |= value if is_the_rest else {option: own(value)}
    settings.pop("name", None)
    return MappingProxyType(settings)


def own(value: Any) -> Any:
    """A copy of a list, dict or set, so that changing one does not change the other."""
    return value.copy() if type(value) in (list, dict, set) else value


def call_source(processor: Processor) -> str:
    cls = type(processor)
    bound = bound_arguments(processor)
    by_position = len(processor._processor_call[0])
    parts = [source_of(value) for value in bound.args[:by_position]]
    for option, value in processor._processor_call[1].items():
        parameter = bound.signature.parameters.get(option)
        is_default = (
            parameter is not None and type(value) is type(parameter.default) and value == parameter.default
        )
        if option != "name" and not is_default:
            parts.append(f"{option}={source_of(value)}")
    if processor._processor_name is not None:
        parts.append(f"name={processor._processor_name!r}")
    return f"{_class_source(cls)}({', '.join(parts)})"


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
            return value._source()
        case Layer():
            return _layer_source(value)
        case Mapping():
            return (
                "{" + ", ".join(f"{source_of(key)}: {source_of(item)}" for key, item in value.items()) + "}"
            )
        case list():
            return f"[{', '.join(map(source_of, value))}]"
        case _ if type(value) is tuple:
            return f"({', '.join(map(source_of, value))}{',' * (len(value) == 1)})"
        case type():
            return _class_source(value)
    return reference_to(value, "table" if isinstance(value, pd.DataFrame) else type(value).__name__)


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
