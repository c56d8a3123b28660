import sys
from contextlib import contextmanager
from types import ModuleType

import geopandas as gpd
import shapely

import geoevent_nb as ge
from tests.builders import feed


def fences(**shapes):
    frame = gpd.GeoDataFrame({"name": list(shapes)}, geometry=list(shapes.values()), crs=4326)
    return ge.Geofences(frame, category="yards")


F = fences(F=shapely.box(10, 50, 11, 51))
IN, OUT = 10.5, 9.5


def track(*places, **columns):
    """Longitudes at latitude 50.5, pairs, or None."""
    pairs = [(place, 50.5) if isinstance(place, int | float) else place for place in places]
    return feed(geometry=[pair and shapely.Point(pair) for pair in pairs], **columns)


def tagged(operator, fences=F):
    return ge.GeoTagger(fences, operator, field="yard") | ge.Filter("yard IS NOT NULL")


def found(code, service, *feeds):
    return [finding for finding in ge.lint(service, *feeds) if finding.code == code]


def fixed_finding(code, service, *feeds):
    """The one finding of this code. Its fix, printed and pasted, must be free of it and do what the fix does."""
    with notebook() as variables:
        [finding] = found(code, service, *feeds)
        pasted = eval(repr(finding.fixed), variables)
    assert found(code, pasted, *feeds) == []
    assert not feeds or ge.compare(pasted, finding.fixed, *feeds).empty
    return finding


@contextmanager
def notebook(**variables):
    """Stand in for a notebook that has these variables and `ge`, and no others."""
    main = ModuleType("__main__")
    vars(main).update(variables, ge=ge)
    real, sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        yield vars(main)
    finally:
        sys.modules["__main__"] = real


def sources(service, *feeds):
    return ge.replay(service, *feeds).sources().tolist()


class EveryOther(ge.Processor):
    def __init__(self):
        self.seen = 0

    def handle(self, event):
        self.seen += 1
        if self.seen % 2:
            yield event
