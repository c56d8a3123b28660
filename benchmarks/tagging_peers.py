"""What an analyst would write in place of a GeoTagger."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely


def sjoin(feed, fences):
    """The join alone, with no enter or exit."""
    return gpd.sjoin(feed, fences, predicate="intersects")


def sedona(database, feed, fences, operator):
    """SedonaDB's spatial join, then enter or exit in numpy, as a finished frame."""
    x, y = shapely.get_coordinates(feed.geometry.array).T  # Several times faster for it than geometries.
    points = pa.table({"event": np.arange(len(feed)), "x": x, "y": y})
    shapes = pa.table({"fence": np.arange(len(fences)), "wkb": shapely.to_wkb(fences.geometry.array)})
    database.create_data_frame(pa.Table.from_batches(points.to_batches(8192))).to_view(
        "points", overwrite=True
    )
    database.create_data_frame(shapes).to_view("shapes", overwrite=True)
    pairs = database.sql(
        "SELECT event, fence FROM (SELECT event, ST_Point(x, y) AS place FROM points) AS p "
        "JOIN (SELECT fence, ST_GeomFromWKB(wkb) AS shape FROM shapes) AS s ON ST_Intersects(s.shape, p.place)"
    ).to_arrow_table()
    tags = changes(feed, fences, pairs["event"].to_numpy(), pairs["fence"].to_numpy(), operator)
    return feed.assign(geotags=pd.arrays.ArrowExtensionArray(tags))


def changes(feed, fences, events, hits, operator):
    """The fences that each event entered or left, as Arrow text, from the (event, fence) pairs of a join."""
    codes, tracks = pd.factorize(feed["id"])
    order = np.argsort(codes.astype(np.min_scalar_type(len(tracks))), kind="stable")
    following = np.full(len(feed), -1)
    following[order[:-1]] = np.where(np.diff(codes[order]) == 0, order[1:], -1)
    now = np.sort(events * len(fences) + hits)
    before = np.sort((following[events] * len(fences) + hits)[following[events] >= 0])
    these, without = (now, before) if operator == "enter" else (before, now)
    changed = these[np.append(without, -1)[np.searchsorted(without, these)] != these]
    counts = np.bincount(changed // len(fences), minlength=len(feed))
    names = pa.array(fences["name"].tolist()).take(changed % len(fences))
    lists = pa.ListArray.from_arrays(np.append(0, counts.cumsum()), names, mask=pa.array(counts == 0))
    return pc.binary_join(lists, ",")


def dict_loop(rows, fences, interval):
    """Tag exits, keep the tagged, and throttle them, one dict at a time."""
    tree, names = shapely.STRtree(fences.geometry.array), fences["name"].tolist()
    inside, opened, passed = {}, {}, []
    for row in rows:
        track, now = row["id"], set(tree.query(row["geometry"], predicate="intersects").tolist())
        left = inside.get(track, now) - now
        inside[track] = now
        if left and (track not in opened or row["received_time"] >= opened[track] + interval):
            opened[track] = row["received_time"]
            passed.append({**row, "geotags": ",".join(names[fence] for fence in sorted(left))})
    return passed
