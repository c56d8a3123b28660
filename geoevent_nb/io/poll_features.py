"""poll_features: GeoEvent's "Poll an ArcGIS Server for Features" input, once."""

from __future__ import annotations

import os

import pandas as pd

from ..model.errors import InputError
from ..model.options import flag
from .arcgis.layer import Layer
from .feature_table import as_layer


def poll_features(
    layer: Layer | pd.DataFrame | str | os.PathLike[str], where: str | None = None, *, delete: bool = False
) -> pd.DataFrame:
    """Ask a layer once, as "Poll an ArcGIS Server for Features" does at each refresh.

    Parameters
    ----------
    layer : FeatureLayer, FeatureTable, DataFrame, path or URL
    where : str, optional
        Query Definition, as SQL. By default every row.
    delete : bool, default False
        Delete Polled Features: exactly the rows returned, by object id. A row that comes to match in between
        stays for the next poll.

    Returns
    -------
    DataFrame
        The rows, in order of object id.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> import pandas as pd
    >>> fires = ge.FeatureTable(pd.DataFrame({"fire": ["a", "b"], "to_delete": [0, 1]}))
    >>> ge.poll_features(fires, "to_delete = 1", delete=True)["fire"].tolist()
    ['b']
    >>> len(ge.poll_features(fires, "to_delete = 1")), len(fires)
    (0, 1)
    """
    source = as_layer(layer)
    if flag(delete, "delete") and source is not layer and source.edition() is not None:
        raise InputError(
            "Rows cannot be deleted from a DataFrame or a file. Make a FeatureTable of it, and poll that."
        )
    rows = source.query(where)
    if delete:
        source.apply_edits(deletes=rows)
    return rows
