"""Sample data that loads with no network. Its sources and licences are in data/README.md."""

from pathlib import Path

import pandas as pd

from .geofences.store import Geofences
from .io.fence_files import read_geofences
from .io.files.bundled import bundled
from .io.reading import read_feed

__all__ = ["campus", "campus_fences", "counties", "harbor", "harbor_export"]


def harbor() -> pd.DataFrame:
    """The feed `Ships`: 7,715 AIS reports of 227 vessels in New York Harbor, from 00:00 to 01:00 UTC on 30 June 2020.

    Returns
    -------
    GeoDataFrame
        The track id is `MMSI`, and `SOG` is the speed in knots.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships = ge.datasets.harbor()
    >>> len(ships), ships["MMSI"].nunique()
    (7715, 227)
    """
    return read_feed(bundled("data") / "harbor.csv", "Ships")


def harbor_export() -> Path:
    """The path of an invented GeoEvent export for `read_config`, with two services that watch the harbour.

    Returns
    -------
    Path
        A file inside the package. Copy it before you change it.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    >>> "County exits" in config.services
    True
    """
    return bundled("data") / "harbor_export.xml"


def counties() -> Geofences:
    """The 15 counties around the harbour, water included, in the category `Counties`.

    Returns
    -------
    Geofences
        They go by their county names: Manhattan is `New York`, Brooklyn is `Kings` and Staten Island is
        `Richmond`.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> len(ge.datasets.counties())
    15
    """
    return read_geofences(bundled("data") / "counties.geojson", category="Counties")


def campus() -> pd.DataFrame:
    """The feed `Campus`: eight invented reports of one track, which crosses both `campus_fences` from west to east.

    Returns
    -------
    GeoDataFrame
        A feed that is small enough to follow by eye.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> [event["TRACK_ID"] for event in ge.events(ge.datasets.campus())]
    ['T1', 'T1', 'T1', 'T1', 'T1', 'T1', 'T1', 'T1']
    """
    return read_feed(bundled("data") / "campus.csv", "Campus")


def campus_fences() -> Geofences:
    """Two invented fences that overlap, `Hippo` and `Campus`, in the category `Grounds`.

    Returns
    -------
    Geofences
        The fences that the feed `campus` crosses.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.datasets.campus_fences().frame["name"].tolist()
    ['Hippo', 'Campus']
    """
    return read_geofences(bundled("data") / "campus.geojson", category="Grounds")
