"""Koop, a FeatureServer that someone else wrote, started on loopback.

with Koop(tmp_path) as koop:
    url = koop.publish("depots", frame)
"""

import json
import shutil
import subprocess
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

HERE = Path(__file__).parent

needs_koop = pytest.mark.skipif(
    not (shutil.which("node") and (HERE / "node_modules" / "@koopjs").is_dir()),
    reason="Koop is not installed: run `npm install --ignore-scripts` in tests/koop (needs Node 20)",
)


class Koop:
    def __init__(self, folder):
        self.data = Path(folder) / "data"
        self.data.mkdir(exist_ok=True)

    def __enter__(self):
        self.process = subprocess.Popen(
            [shutil.which("node"), str(HERE / "start.js")],
            cwd=self.data.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for line in self.process.stdout:
            if line.startswith("PORT "):
                self.port = int(line.split()[1])
                return self
        raise RuntimeError(f"Koop ended with status {self.process.wait()} before it listened")

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def publish(self, name, frame, **metadata):
        """Serve a frame (again, to change it) and return the layer's URL. `metadata` is Koop's own."""
        frame = frame.assign(OBJECTID=range(1, len(frame) + 1))
        is_spatial = isinstance(frame, gpd.GeoDataFrame)
        shapes = [g and g.__geo_interface__ for g in frame.geometry] if is_spatial else [None] * len(frame)
        table = pd.DataFrame(frame.drop(columns="geometry", errors="ignore"))
        rows = json.loads(table.to_json(orient="records", date_format="iso"))
        collection = {
            "type": "FeatureCollection",
            "metadata": {"name": name, "idField": "OBJECTID", **metadata},
            "features": [
                {"type": "Feature", "properties": row, "geometry": shape}
                for row, shape in zip(rows, shapes, strict=True)
            ],
        }
        (self.data / f"{name}.geojson").write_text(json.dumps(collection), encoding="utf-8")
        return f"http://127.0.0.1:{self.port}/file-geojson/rest/services/{name}/FeatureServer/0"
