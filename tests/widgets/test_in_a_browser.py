"""Each view, driven in JupyterLab. `lab.running` also fails on any error in the browser's console."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import painting, served

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)
LESSONS = Path(__file__).parents[2] / "notebooks"


def lesson(number):
    return next(LESSONS.glob(f"{number:02}_*.ipynb"))


def press(page, kind, then, panel=".ge-status"):
    page.locator(f".ge-{kind}").first.click()
    expect(page.locator(panel).first).to_contain_text(then)


def turn(page, knob, value):
    page.locator(f".ge-knob-{knob} input").fill(value)
    page.keyboard.press("Enter")


def repainted(page, before):
    page.wait_for_function(
        "before => document.querySelector('.ge-map .leaflet-overlay-pane canvas').toDataURL() !== before",
        arg=before,
    )


def test_the_first_lesson(lab):
    with lab.running(lesson(1)) as page:
        story = page.locator(".ge-story").first
        expect(story).to_contain_text("county is null: this node has not seen track 367531730 before")
        expect(page.locator(".ge-fence-label", has_text="Kings").first).to_be_visible()
        before = painting(page)
        press(page, "step", "Event 174 ", ".ge-story")
        expect(story).not_to_contain_text("county is null")
        repainted(page, before)
        before = painting(page)
        press(page, "back", "county is null", ".ge-story")
        repainted(page, before)
        press(page, "next", "329 of 7,715")
        page.locator(".ge-slider .noUi-base").click()
        expect(page.locator(".ge-status")).to_contain_text("3,8")

        page.locator(".ge-play button").first.click()
        expect(page.locator(".ge-status")).not_to_contain_text(page.locator(".ge-status").inner_text())
        page.locator(".ge-play button").first.click()

        scales = page.locator(".leaflet-control-scale-line")
        before = scales.last.inner_text()
        page.locator(".leaflet-control-zoom-in").first.click()
        expect(scales.last).not_to_have_text(before)


def test_the_throttles_lanes_and_knob(lab):
    with lab.running(lesson(4)) as page:
        expect(page.locator(".ge-service")).to_contain_text("230 in, 33 out")
        turn(page, "interval", "1s")
        expect(page.locator(".ge-service")).to_contain_text("230 in, 230 out")
        turn(page, "interval", "0")
        expect(page.locator(".ge-problems")).to_contain_text("interval must be above zero")
        page.locator(".ge-chart [data-action=follow]").first.click()
        expect(page.locator(".ge-follow input")).to_have_value("367531710")
        press(page, "step", "track 367531710", ".ge-story")


def test_the_joiners_lanes(lab):
    with lab.running(lesson(5)) as page:
        expect(page.locator(".ge-views")).to_contain_text("Engine: 2 of 2 cached")
        turn(page, "cache_size", "4")
        expect(page.locator(".ge-views")).to_contain_text("Engine: 0 of 4 cached")
        press(page, "step", "GPS: 1 of 4 cached", ".ge-views")


def test_the_enrichers_backlog(lab):
    with lab.running(lesson(6)) as page:
        expect(page.locator(".ge-views")).to_contain_text("323 of them stale")
        turn(page, "max_records", "0")
        expect(page.locator(".ge-views")).to_contain_text("0 hits, 0 of them stale, and 4,500 misses")


def test_the_orphans_poll_by_poll(lab):
    with lab.running(lesson(7)) as page:
        expect(page.locator(".ge-views")).to_contain_text("20 of them ghosts")
        page.locator(".ge-stride select").select_option(label="10 min")
        press(page, "step", "Poll 10 of 13", ".ge-views")
        page.locator(".ge-service [data-node=TrackGapDetector]").click()
        expect(page.locator(".ge-cache")).to_contain_text("last_received")


def test_markup_stays_text_and_a_click_shows_fields(lab):
    source = r"""
import geopandas as gpd, pandas as pd, shapely, geoevent_nb as ge
bad = '"><img src=x class=got-in>$x$'
fences = gpd.GeoDataFrame({"name": [bad]}, geometry=[shapely.box(-1, 49, 1, 51)], crs=4326)
feed = ge.as_feed(pd.DataFrame({"id": bad, bad: bad, "lon": [0, 0], "lat": [50, 50]}), bad, every=1)
chain = ge.GeoTagger(fences, "enter", name=bad) | ge.EventVolumeController(name=bad + "2")
ge.Stepper({bad: ge.Service({bad: chain})}, feed, position=1)
"""
    with lab.running(source) as page:
        expect(page.locator(".ge-fence-label")).to_contain_text("<img src=x")
        page.locator(".ge-map .leaflet-container").click()
        expect(page.locator(".ge-story table")).to_contain_text("<img src=x class=got-in>$x$")
        page.get_by_role("button", name="Follow track").click()
        expect(page.locator(".ge-follow input")).to_have_value('"><img src=x class=got-in>$x$')
        assert page.locator(".got-in, .ge-stepper img[src=x], .ge-stepper mjx-container").count() == 0


def test_voila_serves_a_lesson(lab, tmp_path):
    shutil.copy(lesson(2), tmp_path / "lesson.ipynb")
    with served(tmp_path, ["voila", "lesson.ipynb", "--Voila.ip=127.0.0.1"], "/voila/static/none") as address:
        page = lab.browser.new_page()
        page.goto(address, timeout=90_000)
        expect(page.locator(".ge-status")).to_contain_text("10 of 16", timeout=90_000)
        press(page, "step", "11 of 16")
        page.close()


def test_the_live_map(lab):
    with lab.running(lesson(11)) as page:
        live = page.locator(".ge-live")
        expect(live.locator(".ge-totals")).to_contain_text("Stopped · 2,000 received · 26 sent · 1 malformed")
        expect(live.locator(".ge-story")).to_contain_text("GPS ANTENNA FAULT")
        press(page, "step", "Running", ".ge-totals")
        press(page, "stop", "Stopped", ".ge-totals")
