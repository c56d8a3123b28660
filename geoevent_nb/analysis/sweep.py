"""sweep: one replay for each value of one setting."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from ..model.columns import objects
from ..model.errors import InputError, did_you_mean, listed
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from ..service.graph import Graph
from ..service.service import rebuilt
from ..service.settings import settings_of
from ..service.summary import summarise
from .settings import with_node_settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VALUES = 1000


class Sweep(pd.DataFrame):
    """What `sweep` gives: a frame that a notebook shows with a plot. What is made from it is a plain frame.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> result = ge.sweep(ge.EveryNth(1), ge.datasets.campus(), n=[1, 10, 100])
    >>> result.figure().axes[0].get_xscale()
    'log'
    """

    _metadata: ClassVar[list[str]] = ["output_names"]
    output_names: list[str]

    def figure(self) -> Figure:
        """Plot the size of each output, and the node's counts that the setting changes most, in up to four panels.

        Numbers and durations are joined in order, on a logarithmic axis if they span a factor of 50 or more. Any other
        value, such as None, stands apart. Long values, such as conditions or fences, get a bar each.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from ..views.results.sweep import plot

        return plot(self, self.output_names)

    def _repr_html_(self) -> str:
        from ..views.results.sweep import report

        return report(self, self.output_names)


def sweep(service: Any, *feeds: Any, node: str | None = None, **setting: Iterable[Any]) -> Sweep:
    """Replay a service once for each value of one setting.

    Parameters
    ----------
    service : processor, chain or Service
        It is not changed.
    *feeds : DataFrame, Polls, or one dict of them
        As `replay` takes them.
    node : str, optional
        The node whose setting it is. It is needed where several have it.
    **setting : list or range
        One of the node's arguments with up to 1,000 values, as in `cache_size=range(1, 10)`. For an enter or exit it
        may also be a setting of its fences, such as `max_tracks`. That is the whole server's, so it changes on every
        node.

    Returns
    -------
    Sweep
        A DataFrame with a row for each value, in the order given: the rows in each output, and then the node's own
        counts, as `Run.summary` has them.

    Examples
    --------
    An event that comes just as the interval ends begins the next one.

    >>> import geoevent_nb as ge, pandas
    >>> feed = ge.as_feed(pandas.DataFrame({"id": ["a"] * 6}), every="10s")
    >>> ge.sweep(ge.EventVolumeController(), feed, interval=[10, 11, "1min"])["output"].to_dict()
    {10: 6, 11: 3, '1min': 1}
    """
    if len(setting) != 1:
        raise InputError(f"sweep takes one setting, as in cache_size=range(1, 10). It got {listed(setting)}.")
    ((option, given),) = setting.items()
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{option} must be the values to try, as a list or a range, not {given!r}.")
    values = [value for value, _ in zip(given, range(_MOST_VALUES + 1), strict=False)]
    if not 0 < len(values) <= _MOST_VALUES:
        raise InputError(f"Give {option} from 1 to {_MOST_VALUES:,} values.")
    graph = graph_of(service)
    name = _owner(graph, option, node)
    variants = [rebuilt(with_node_settings(graph, name, **{option: value}), service) for value in values]

    timeline, rows = Timeline(feeds), []
    for variant in variants:
        playback = Playback(variant, timeline)
        sizes = {output: len(stream) for output, stream in playback.outputs.items()}
        counts = summarise(playback.end.graph).loc[name]
        rows.append(
            sizes | {f"{name} {key}" if key in sizes else key: count for key, count in counts.items()}
        )
    is_plain = all(
        isinstance(value, str | Real | timedelta) for value in values
    )  # pandas would unpack a table, or make None NaN.
    index = pd.Index(values if is_plain else objects(values), None if is_plain else object, name=option)
    table = pd.DataFrame(rows, index=index).fillna(0)
    result = Sweep(table.astype("int64"))
    result.output_names = list(graph.outputs)
    return result


def _owner(graph: Graph, option: str, node: str | None) -> str:
    if node is not None:
        return graph.node(node).name
    settings = {name: settings_of(each) for name, each in graph.nodes.items()}
    owners = [name for name in settings if option in settings[name]]
    if len(owners) > 1:
        raise InputError(f"{listed(owners)} all have {option}. Choose one, as in node={owners[0]!r}.")
    if not owners:
        known = list(dict.fromkeys(each for own in settings.values() for each in own))
        raise InputError(
            f"No node has a setting {option!r}.{did_you_mean(option, known)} They have {listed(known)}."
        )
    return owners[0]
