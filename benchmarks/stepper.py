"""The Stepper in JupyterLab and headless Chromium, from a click to the painted frame that follows it.

The peer is the least that any map widget could do: a button that sends one ipyleaflet layer of 300 new points.
"""

import random
import statistics
import tempfile
from pathlib import Path

from tests.browser import jupyter_lab

from .report import milliseconds, print_table

EVENTS, TRACKS = 1_000_000, 300
CELL = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import ipyleaflet, ipywidgets, numpy as np, geoevent_nb as ge
from benchmarks.traffic import fences_on, random_walks

feed = random_walks({EVENTS}, {TRACKS})
service = ge.GeoTagger(fences_on(feed), "exit") | ge.Filter("geotags IS NOT NULL") | ge.EventVolumeController(10)
stepper = ge.Stepper(service, feed, position=10_000, node="GeoTagger")
target = ipywidgets.IntText(_dom_classes=["target"])
target.observe(lambda change: stepper.seek(change["new"]), "value")

layer, label = ipyleaflet.GeoJSON(point_style={{"radius": 4}}), ipywidgets.Label("0", _dom_classes=["peer-label"])
def move(_):
    points = [{{"type": "Point", "coordinates": place}} for place in np.random.uniform(-40, 40, ({TRACKS}, 2)).tolist()]
    layer.data = {{"type": "FeatureCollection", "features": [
        {{"type": "Feature", "geometry": point, "properties": {{}}}} for point in points]}}
    label.value = str(int(label.value) + 1)
move(None)
peer = ipywidgets.Button(_dom_classes=["peer"])
peer.on_click(move)
plain = ipyleaflet.Map(center=(0, 0), zoom=2, layers=[layer], prefer_canvas=True, layout={{"height": "200px"}})
ipywidgets.VBox([stepper, ipywidgets.HBox([target, peer, label]), plain])
"""
# The explanation is the last thing that a step sends.
TIMED = """([control, watched, value]) => new Promise(done => {
  const began = performance.now(), observer = new MutationObserver(() => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - began) / 1000)));
  });
  observer.observe(document.querySelector(watched), {childList: true, characterData: true, subtree: true});
  const element = document.querySelector(control);
  if (value === null) return element.click();
  element.value = value;
  element.dispatchEvent(new Event("change", {bubbles: true}));
})"""


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab(Path(folder)) as lab,
        lab.running(CELL, 2400) as page,
    ):

        def timed(control, watched=".ge-story", value=None):
            page.wait_for_timeout(150)
            return page.evaluate(TIMED, [control, watched, value])

        def clicks(control, watched=".ge-story"):
            return [timed(control, watched) for _ in range(25)]

        timings = {"The peer": clicks(".peer", ".peer-label")}
        for place, position in (("start", 10_000), ("end", EVENTS - 100)):
            timed(".target input", value=position + 1)
            timings[f"Step forward, at the {place}"] = clicks(".ge-step")
            timings[f"Step back, at the {place}"] = clicks(".ge-back")
        timings["Seek anywhere"] = [
            timed(".target input", value=at) for at in random.Random(0).sample(range(EVENTS), 25)
        ]
    peer = statistics.median(timings["The peer"])
    rows = [
        {
            "Action": action,
            "Median": milliseconds(statistics.median(times)),
            "Slowest of 25": milliseconds(max(times)),
            "Time against the peer": f"{statistics.median(times) / peer:.1f}×",
        }
        for action, times in timings.items()
    ]
    print_table(f"Stepper, {EVENTS:,} events of {TRACKS} tracks", rows)


if __name__ == "__main__":
    main()
