"""Replay a recorded feed through GeoEvent Server's processors, with every cache in view."""

import lazy_loader

from .model.collector import collector_paused as _collector_paused

# The public names are listed in __init__.pyi, and each loads on first use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with _collector_paused():  # It would search the modules for garbage again and again while they load.
        return _load(name)
