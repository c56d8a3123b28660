"""explore against lonboard and datashader, and stops against trackintel and MovingPandas, on real ships."""

import io
import json
import time
import warnings
from itertools import cycle

import ipywidgets
import numpy as np
import pandas as pd

import geoevent_nb as ge

from .report import at_least, best_of, milliseconds, print_table
from .traffic import harbor_week, ships

CPU = time.process_time
WIDTH, HEIGHT = 556, 358  # The map in JupyterLab at 1366 × 768.


def act(explorer, action, value=None):
    """As the browser does."""
    renderer = explorer._screen.renderer
    renderer._handle_custom_msg({"action": action, "value": value}, [])
    assert not json.loads(renderer.moment)["problem"]


def sent_by(work):
    """The bytes in the state of every widget that it makes."""
    before = set(ipywidgets.widgets.widget._instances)
    extra = work()
    total = len(extra) * 4 // 3 if isinstance(extra, bytes) else 0
    for key, widget in list(ipywidgets.widgets.widget._instances.items()):
        if key not in before:
            state, _, buffers = ipywidgets.widgets.widget._remove_buffers(widget.get_state())
            total += len(json.dumps(state, default=str)) + sum(map(len, buffers))
    return total


def opening(events):
    import lonboard

    feed = ships(events)

    def opened():
        return ge.explore(feed)._still()

    def in_full():
        explorer = ge.explore(feed)
        act(explorer, "size", [WIDTH, HEIGHT])
        act(explorer, "details")
        return explorer._still()

    works = {
        "lonboard.viz": lambda: lonboard.viz(feed),
        "explore": opened,
        "explore, with its tables": in_full,
    }
    sizes = {name: sent_by(work) for name, work in works.items()}
    times = {name: best_of(2, work, clock=CPU)[0] for name, work in works.items()}
    rows = [
        {
            "Work": name,
            "Time": milliseconds(times[name]),
            "Sent": f"{sizes[name] / 1e6:.2f} MB",
            "As fast as lonboard": at_least(times["lonboard.viz"] / times[name], 2 * (name == "explore")),
        }
        for name in works
    ]
    print_table(f"Opening {events:,} events, CPU time", rows)


def changing(events):
    import datashader
    from datashader.utils import lnglat_to_meters

    feed = ships(events)
    explorer = ge.explore(feed)
    act(explorer, "size", [WIDTH, HEIGHT])
    x, y = lnglat_to_meters(feed.geometry.x.to_numpy(), feed.geometry.y.to_numpy())
    points = pd.DataFrame({"x": x, "y": y, "speed": feed["speed"].to_numpy()})
    clock = feed["received_time"].dt.tz_localize(None).to_numpy("M8[ms]").view(np.int64)

    def shaded(chosen):
        west, south, east, north = explorer._scene.view.bounds
        across, up = lnglat_to_meters(np.array([west, east]), np.array([south, north]))
        counts = datashader.Canvas(WIDTH, HEIGHT, tuple(across), tuple(up)).points(chosen, "x", "y")
        datashader.tf.shade(counts, how="log").to_pil().save(io.BytesIO(), "png", compress_level=1)

    zoom = explorer.view[2]
    windows = [clock[[len(clock) * start // 10, len(clock) * (start + 5) // 10]].tolist() for start in (1, 2)]
    changes = {
        "A view": ("look", [{"zoom": zoom + step} for step in (0.5, 0)], lambda _: points),
        "A window, half of the time": (
            "window",
            windows,
            lambda ends: points.iloc[slice(*clock.searchsorted(ends))],
        ),
        "A condition that half meet": (
            "where",
            ["speed > 50", "speed > 51"],
            lambda where: points.loc[points["speed"] > int(where[-2:]), ["x", "y"]],
        ),
    }
    rows = []
    for name, (action, values, chosen) in changes.items():
        turns = cycle(values)

        def ours(action=action, turns=turns):
            act(explorer, action, next(turns))

        def in_full(ours=ours):
            ours()
            act(explorer, "details")

        theirs = best_of(4, lambda chosen=chosen, value=values[0]: shaded(chosen(value)), clock=CPU)[0]
        drawn, detailed = best_of(4, ours, clock=CPU)[0], best_of(2, in_full, clock=CPU)[0]
        rows.append(
            {
                "New": name,
                "Map and time bar": milliseconds(drawn),
                "datashader": milliseconds(theirs),
                "As fast": at_least(theirs / drawn, 1),
                "With the tables": milliseconds(detailed),
            }
        )
        if action != "look":
            act(explorer, action, None)
    print_table(f"A change on {events:,} events, CPU time", rows)


def stopping(every=1):
    """`every` keeps one track in so many for MovingPandas, which takes over a minute on them all."""
    import movingpandas
    import trackintel

    week = harbor_week()
    some = week[week["id"].isin(week["id"].unique()[::every])]

    def by_trackintel(feed):
        reports = feed[["id", "time", "geometry"]].rename(columns={"id": "user_id", "time": "tracked_at"})
        options = {"dist_threshold": 100, "time_threshold": 10, "gap_threshold": 10**6, "include_last": True}
        return trackintel.Positionfixes(reports).generate_staypoints(**options)[1]

    def by_movingpandas(feed):
        reports = feed[["id", "geometry"]].assign(time=feed["time"].dt.tz_localize(None))
        detector = movingpandas.TrajectoryStopDetector(
            movingpandas.TrajectoryCollection(reports, "id", t="time")
        )
        return detector.get_stop_points(max_diameter=100, min_duration=pd.Timedelta("10min"))

    rows = []
    for name, peer, feed in (("trackintel", by_trackintel, week), ("MovingPandas", by_movingpandas, some)):
        ours, found = best_of(3, lambda feed=feed: ge.stops(feed), clock=CPU)
        theirs, listed = best_of(1, lambda peer=peer, feed=feed: peer(feed), clock=CPU)
        rows.append(
            {
                "Peer": name,
                "Events": f"{len(feed):,}",
                "stops": f"{milliseconds(ours)}, {len(found):,} stops",
                "The peer": f"{theirs:.1f} s, {len(listed):,} stops",
                "As fast": at_least(theirs / ours, 100),
            }
        )
    print_table("Stops of 10 minutes within 100 m, on a week of ships, CPU time", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    opening(1_000_000)
    changing(10_000_000)
    stopping(every=10)
