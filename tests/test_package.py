import importlib
import subprocess
import sys
from pathlib import Path

from hypothesis import given, settings

import geoevent_nb as ge
from geoevent_nb.service.chain import graph_of

PACKAGE, TESTS = Path(ge.__file__).parent, Path(__file__).parent


def test_a_replay_loads_no_widget_http_plotting_or_cluster_library():
    script = """
import sys, geopandas
before = set(sys.modules)
import geoevent_nb as ge
ge.replay(ge.GeoTagger(ge.datasets.campus_fences(), "exit") | ge.Filter("geotags IS NULL"), ge.datasets.campus())
heavy = {"ipywidgets", "ipyleaflet", "anywidget", "requests", "websockets", "dask", "distributed", "matplotlib"}
print(sorted(heavy & set(sys.modules) - before))
"""
    assert (
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.strip()
        == "[]"
    )


def test_every_public_name_loads_and_has_a_docstring():
    assert [name for name in ge.__all__ if not getattr(ge, name).__doc__] == []


def test_every_processor_goes_through_the_conformance_suite():
    drawn = set()

    def note(service):
        drawn.update(type(node) for node in graph_of(service).nodes.values())

    for path in TESTS.glob("*/test_*.py"):
        if path.parent.name in ("processors", "service"):
            module = importlib.import_module(f"tests.{path.parent.name}.{path.stem}")
            for name, test in vars(module).items():
                if name.startswith("test") and hasattr(test, "processors"):
                    settings(max_examples=5)(given(test.processors)(note))()
    public = {getattr(ge, name) for name in ge.__all__}
    processors = {each for each in public if isinstance(each, type) and issubclass(each, ge.Processor)}
    assert processors - drawn == {ge.Processor}
