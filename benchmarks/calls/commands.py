"""Each command, and the script or the command that a user would run instead."""

import subprocess
import sys

import geoevent_nb as ge

from .inputs import COUNTIES

_OURS = ("-m", "geoevent_nb.cli")
_SCRIPT = f"""
import geopandas as gpd, pandas as pd
table = pd.read_csv("harbor.csv")
table = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.LON, table.LAT), crs=4326)
table = table.sjoin(gpd.read_file({str(COUNTIES)!r}), how="left")
table[table.index_right != table.groupby("MMSI").index_right.shift()].to_csv("theirs.csv")
"""


def python(g, *arguments, status=0):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, cwd=g.folder, encoding="utf-8"
    )
    if done.returncode != status or "Traceback" in done.stderr:
        raise RuntimeError(f"{arguments} ended with the status {done.returncode}:\n{done.stderr}")


def on_the_export(g, name, *options, status=0):
    files = "--feed", "harbor.csv", "--geofences", f"Counties={COUNTIES}"
    service = "--service", "County exits"
    python(g, *_OURS, name, ge.datasets.harbor_export(), *service, *files, *options, status=status)


def until_it_serves(g, *arguments):
    """Start JupyterLab on this computer, and stop it once it says where it is."""
    command = [sys.executable, *arguments, "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=g.folder) as lab:
        has_started = any(b"is running at" in line for line in lab.stderr)
        lab.terminate()
        lab.communicate()
    if not has_started:
        raise RuntimeError(f"{arguments} ended with the status {lab.returncode}, and served nothing.")


def script(g):
    python(g, "-c", _SCRIPT)


ROWS = {
    "command replay": (
        lambda g: on_the_export(g, "replay", "--out", "alerts"),
        script,
        "a script with `sjoin`",
    ),
    "command replay --expect": (
        lambda g: on_the_export(g, "replay", "--expect", "alerts"),
        script,
        "the same",
    ),
    "command lint": (lambda g: on_the_export(g, "lint", status=1), script, "the same"),
    "command stress": (lambda g: on_the_export(g, "stress"), script, "the same"),
    "command lessons": (
        lambda g: python(g, *_OURS, "lessons", "lessons"),
        lambda g: python(g, "-c", "import geopandas"),
        "`import geopandas`",
    ),
    "command page": (
        lambda g: python(g, *_OURS, "page", "a.ipynb", "--out", "ours.html"),
        lambda g: python(g, "-m", "nbconvert", "--execute", "--to", "html", "a.ipynb"),
        "`nbconvert --execute`",
    ),
    "command lab": (
        lambda g: until_it_serves(g, *_OURS, "lab", "lessons"),
        lambda g: until_it_serves(g, "-m", "jupyterlab"),
        "`jupyter lab`",
    ),
}
