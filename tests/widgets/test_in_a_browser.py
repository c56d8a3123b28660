"""The Stepper in JupyterLab, in Voila and as a saved page. An error in the browser's console fails too."""

import base64
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import geopandas as gpd
import nbformat
import pandas as pd
import pytest
import shapely
from playwright.sync_api import expect

import geoevent_nb as ge
from tests import pitfalls
from tests.browser import command, errors_of, painting, rerun, served

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=90_000)

ROOMY = """(stepper) => {
  const outer = stepper.getBoundingClientRect();
  const parts = ".ge-bar > *, .ge-panel, .ge-map, .ge-strip, .ge-node, .ge-band, .ge-tabs > *";
  const spills = [...stepper.querySelectorAll(parts)].filter((part) => {
    const box = part.getBoundingClientRect();
    return box.right > outer.right + 1 || (!part.closest(".ge-grid") && box.bottom > outer.bottom + 1);
  });
  return [Math.round(outer.width), Math.round(outer.height), spills.map((part) => part.className)];
}"""
TILE = base64.b64decode("R0lGODlhAQABAIAAAMDAwAAAACwAAAAAAQABAAACAkQBADs=")


def at_event(stepper, number):
    expect(stepper.locator(".ge-status b")).to_have_text(f"event {number:,}")


def the_still_is_hidden(page):
    expect(page.locator(".jp-RenderedImage img")).to_be_attached()
    expect(page.locator(".jp-RenderedImage img")).to_be_hidden()


def open_tab(stepper, name):
    stepper.get_by_role("tab", name=name).first.click()
    return stepper.locator(f".ge-tab.ge-{name.lower()}").first


def fault_is_beside_its_label(page, at):
    """Leaflet's own picture must agree with the labels that we lay over it."""
    page.wait_for_function(
        """(at) => {
          const canvas = document.querySelectorAll(".ge-map .leaflet-overlay-pane canvas")[at];
          const label = document.querySelectorAll(".ge-symbol-current")[at]?.getBoundingClientRect();
          if (!canvas || !label) return false;
          const { left, top } = canvas.getBoundingClientRect();
          const around = [label.left - left - 30, label.top - top - 24, label.width + 60, 64];
          const { data } = canvas.getContext("2d").getImageData(...around);
          return data.some((red, n) => n % 4 === 0 && red === 0xe0 && data[n + 1] === 0x62);
        }""",
        arg=at,
    )


@pytest.mark.parametrize(
    ("pitfall", "cause", "words", "strip", "label"),
    [
        ("order", "Filter", "Filter hid this track's 5 earlier events", "remembers: nothing", "this event"),
        ("null_geometry", "Campus", "had no geometry", "erased", "this event"),
        (
            "throttle",
            "EventVolumeController",
            "hid this track's 2 earlier",
            "1 of 1 used",
            "last saw it here",
        ),
        ("join_eviction", "EventJoiner", "Set cache_size=3", "evicted", "this"),
        ("stale_value", "FieldEnricher", "Set cache_refresh='0s'", "the table has", "this event"),
        ("orphan", "UpdateFeature", "T2 is not in poll 4", "not in poll 4", "T2: its row"),
    ],
)
def test_each_pitfall_names_its_cause_in_a_notebook_and_in_a_saved_page(
    page, lab, tmp_path, pitfall, cause, words, strip, label
):
    stepper = rerun(
        page, f"stepper = {pitfall}(False)\nstepper.save({str(tmp_path / 'saved.html')!r})\nstepper"
    )
    saved = lab.browser.new_page(
        viewport={"width": round(stepper.bounding_box()["width"]) + 32, "height": 768}
    )
    errors = errors_of(saved)
    saved.goto((tmp_path / "saved.html").as_uri())
    for each in (stepper, saved):
        expect(each.locator(".ge-node.ge-cause b")).to_have_text([cause])
        expect(each.locator(".ge-why")).to_contain_text(words)
        expect(each.locator(".ge-strip")).to_contain_text(strip)
        expect(each.locator(".ge-labels")).to_contain_text(label)
    for _ in range(3):
        for part in (".ge-status", ".ge-why", ".ge-strip", ".ge-legend"):
            expect(stepper.locator(part)).to_have_text(saved.locator(part).text_content())
        stepper.locator(".ge-back").click()
        saved.keyboard.press("ArrowLeft")
    saved.close()
    assert errors == []


def test_the_ships_on_a_laptop_with_the_fix_beside_them(page):
    stepper = rerun(page, "stepper = order(True)\nstepper.layout.width = '880px'\nstepper")
    expect(stepper.locator(".ge-why")).to_contain_text("39 of 99 exits")
    expect(stepper.locator(".ge-fence-label", has_text="Kings")).to_be_visible()
    the_still_is_hidden(page)
    width, height, spills = stepper.evaluate(ROOMY)
    assert (width, spills) == (880, []) and height <= 600 < page.locator(
        ".jp-WindowedPanel-outer"
    ).bounding_box()["height"]
    fault_is_beside_its_label(page, 0)

    stepper.get_by_role("button", name="Show the fix beside this").click()
    expect(stepper.locator(".ge-strip.ge-side-1")).to_contain_text("county = New York")
    fault_is_beside_its_label(page, 0)
    width, height, spills = stepper.evaluate(ROOMY)
    assert height <= 600 and spills == []
    page.keyboard.press("ArrowLeft")  # The button that was clicked is gone, and the keys still work.
    at_event(stepper, 2520)
    stepper.locator(".ge-map").first.click(position={"x": 200, "y": 20})
    page.keyboard.press("ArrowRight")
    at_event(stepper, 2521)
    left, right = (stepper.locator(f".ge-strip.ge-side-{at} .ge-time").all_inner_texts() for at in (0, 1))
    assert left == right and stepper.locator(".ge-strip.ge-has-more").count() == 0
    stepper.locator(".ge-hide").click()
    open_tab(stepper, "Why")
    expect(stepper.locator(".ge-strip")).to_have_count(1)

    before = painting(page)
    stepper.locator(".ge-step").focus()
    page.keyboard.press("Enter")
    at_event(stepper, 2522)
    page.wait_for_function(
        "before => document.querySelector('.ge-map .leaflet-overlay-pane canvas').toDataURL() !== before",
        arg=before,
    )
    page.keyboard.press("ArrowLeft")
    at_event(stepper, 2521)
    page.keyboard.press("Home")
    expect(stepper.locator(".ge-status")).to_have_text("before the first event")
    page.keyboard.press("Shift+ArrowRight")
    at_event(stepper, 173)
    bar = stepper.locator(".ge-time-bar")
    bar.click(position={"x": bar.bounding_box()["width"] * 2521 / 7715 + 2, "y": 8})
    at_event(stepper, 2521)

    stepper.locator(".ge-follow input").press_sequentially("seymour b")
    expect(stepper.get_by_role("listbox")).to_have_text("SEYMOUR B DURST (367659980)")
    page.keyboard.press("Enter")
    expect(stepper.locator(".ge-clear")).to_be_visible()
    stepper.locator(".ge-back").click()
    expect(stepper.locator(".ge-status")).to_contain_text("00:16:43")
    stepper.locator("button.ge-node", has_text="Filter").first.click()
    expect(stepper.locator(".ge-cache tbody tr").first).to_contain_text("367659980")

    scale = stepper.locator(".ge-scale").inner_text()
    stepper.locator(".leaflet-control-zoom-in").first.click()
    expect(stepper.locator(".ge-scale")).not_to_have_text(scale)


def test_four_services_with_long_names_are_not_clipped(page):
    stepper = rerun(
        page,
        """
import functools, operator
long = functools.reduce(operator.or_, [ge.EveryNth(1, name=f"{n} " + "very long " * 9) for n in range(12)])
ge.Stepper({f"{n} " + "title " * 30: long for n in range(4)}, ge.datasets.campus(), position=5)""",
    )
    expect(stepper.locator(".ge-map .leaflet-container")).to_have_count(4)
    _, height, spills = stepper.evaluate(ROOMY)
    assert height <= 600 and spills == []
    expect(stepper.locator(".ge-strip.ge-side-0")).to_have_class(re.compile("ge-has-more"))
    stepper.locator(".ge-services button").nth(3).click()
    expect(stepper.locator(".ge-panel:visible h4")).to_contain_text(["0 title", "3 title"])


def test_settings_and_overviews(page):
    stepper = rerun(page, "throttle(False)")
    expect(open_tab(stepper, "Overview").locator(".ge-lane b")).to_have_count(3)
    interval = open_tab(stepper, "Settings").get_by_label("interval")
    for value, part, words in (
        ("1s", ".ge-strip", "7 out · 1 per 1 s"),
        ("0", ".ge-problem", "must be above zero"),
    ):
        interval.fill(value)
        page.keyboard.press("Enter")
        expect(stepper.locator(part)).to_contain_text(words)
    expect(interval).to_have_value("1s")
    problem, strip = (stepper.locator(each).bounding_box() for each in (".ge-problem", ".ge-strip"))
    assert problem["y"] + problem["height"] < strip["y"]
    stepper.get_by_label("Node", exact=True).select_option("GeoTagger")
    stepper.get_by_label("operator").select_option("enter")
    expect(stepper.get_by_label("first_event_triggers_enter")).to_be_visible()

    stepper = rerun(page, "stale_value(False)")
    expect(open_tab(stepper, "Overview")).to_contain_text("4 hits2 of them stale1 misses")
    expect(stepper.locator(".ge-overview")).to_contain_text("Backlog now: 0 events, a wait of 0 s")


def test_playing_stops_when_the_cell_is_run_again(page):
    stepper = rerun(page, "playing = ge.Stepper(ge.NoOperation(), ge.datasets.harbor())\nplaying")
    stepper.locator(".ge-speed").select_option("20")
    stepper.locator(".ge-play").click()
    page.wait_for_function("() => document.querySelector('.ge-time-bar').ariaValueNow > 3")
    stepper = rerun(page, "ge.Stepper(ge.NoOperation(), ge.datasets.campus())")
    stepper.locator(".ge-speed").select_option("20")
    page.evaluate("""() => jupyterapp.shell.currentWidget.sessionContext.session.kernel
        .requestExecute({code: "stopped_at = playing.position"}).done.then(() => null)""")
    stepper.locator(".ge-play").click()
    at_event(stepper, 7)
    expect(stepper.locator(".ge-play")).to_have_text("Play")
    rerun(page, "assert playing.position == stopped_at\nplaying")


def test_tiles_from_a_server_that_then_fails(page):
    class Tiles(BaseHTTPRequestHandler):
        works = True

        def do_GET(self):
            self.send_response(200 if Tiles.works else 503)
            self.end_headers()
            self.wfile.write(TILE * Tiles.works)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/tiles/{{z}}/{{x}}/{{y}}.gif"
        stepper = rerun(
            page, f"ge.Stepper(order(False).service, ge.datasets.campus(), position=6, basemap={url!r})"
        )
        expect(stepper.locator(".leaflet-tile-loaded").first).to_be_attached()
        Tiles.works = False
        with page.expect_response(lambda response: response.status == 503):
            stepper.locator(".leaflet-control-zoom-out").click()
        fault_is_beside_its_label(page, 0)
        stepper.locator(".ge-step").click()
        at_event(stepper, 6)
        server.shutdown()


def test_the_live_map(page):
    live = rerun(
        page,
        """
fixes = [{"id": "a", "speed": speed, "lon": 9 + speed / 100, "lat": 50} for speed in (40, 60)]
live = ge.Live(ge.Filter("speed > 50"), [*fixes, "<b>no record</b>"]).start()
live.wait(30)
live.stop()
live""",
    )
    expect(live.locator(".ge-totals")).to_contain_text("Stopped · 2 received · 1 sent · 1 malformed")
    expect(live.locator(".ge-health")).to_contain_text("<b>no record</b>")
    expect(live.locator(".ge-legend")).to_contain_text("sent")
    expect(live.locator(".ge-outputs tbody tr")).to_have_count(1)
    expect(live.locator(".ge-start")).to_be_enabled()


def test_the_dark_theme(page):
    stepper = rerun(page, "order(False)")
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(stepper).to_have_css("background-color", "rgb(17, 17, 17)")
    expect(stepper.locator(".ge-why h3")).to_have_css("color", "rgb(230, 234, 238)")


def test_a_notebook_reopened_with_no_widgets_shows_a_still_picture(page, lab):
    rerun(page, "order(False)")
    saved = nbformat.from_dict(page.evaluate("() => jupyterapp.shell.currentWidget.model.toJSON()"))
    for cell in saved.cells:
        cell.metadata.pop("trusted", None)
    with lab.opened(saved) as reopened:
        expect(reopened.locator(".jp-RenderedImage img")).to_be_visible()
        assert reopened.locator(".jp-RenderedImage img").bounding_box()["height"] > 250


def test_with_the_kernel_gone_the_widget_says_so(lab):
    with lab.running("from tests.pitfalls import *") as page:  # The other tests need their kernel.
        stepper = rerun(page, "order(False)")
        page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.session.kernel.restart()")
        stepper.locator(".ge-step").click()
        expect(stepper.locator(".ge-problem")).to_contain_text("Python has not answered")


def test_a_saved_page_can_be_read_on_a_phone(lab, tmp_path):
    pitfalls.order(False).save(tmp_path / "page.html")
    page = lab.browser.new_page(viewport={"width": 375, "height": 667})
    page.goto((tmp_path / "page.html").as_uri())
    for _ in range(2):
        box = page.locator(".ge-why h3").first.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 375 and box["y"] < 300
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 375
        page.locator(".ge-fix, .ge-hide").first.click()
    page.close()


def test_a_saved_page_needs_no_network_and_keeps_text_as_text(lab, tmp_path):
    bad = '"></script><img src=x class=got-in>$x$'
    fences = gpd.GeoDataFrame({"name": [bad]}, geometry=[shapely.box(-1, 49, 1, 51)], crs=4326)
    rows = pd.DataFrame({"id": [bad, "b"] * 3, bad: bad, "lon": [0, 0.5, 0.1, 0.6, 2, 0.7], "lat": 50})
    wrong = ge.Filter(ge.spatial("exit", fences), name=bad) | ge.GeoTagger(fences, "exit")
    ge.Stepper(wrong, ge.as_feed(rows, bad, every=1), position=1).save(tmp_path / "page.html")
    page, asked = lab.browser.new_page(), []
    errors = errors_of(page)
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator(".ge-fence-label")).to_contain_text("</script>")
    expect(page.locator(".ge-contents")).to_contain_text("holds 6 events")
    page.locator(".ge-next").click()
    at_event(page, 4)
    page.get_by_role("button", name="Show the fix beside this").click()
    expect(page.locator(".ge-strip.ge-side-1")).to_contain_text("geotags = ")
    page.locator("button.ge-node", has_text="GeoTagger").first.click()
    expect(page.locator(".ge-cache tbody tr")).to_have_count(1 + 2)
    expect(open_tab(page, "Fields")).to_contain_text(bad)
    page.locator(".ge-follow input").fill("b")
    page.keyboard.press("Enter")
    at_event(page, 3)
    page.locator(".ge-stride").select_option("1 s")
    page.locator(".ge-back").click()
    at_event(page, 2)
    page.locator(".ge-play").click()
    at_event(page, 5)
    assert (page.locator(".got-in").count(), len(asked), errors) == (0, 1, [])
    page.close()


def test_a_saved_page_of_some_tracks_agrees_with_the_whole(lab, tmp_path):
    stepper, seen = pitfalls.join_eviction(False), []
    for name, tracks in (("whole", None), ("part", ["T1"])):
        stepper.save(tmp_path / f"{name}.html", tracks=tracks)
        page = lab.browser.new_page()
        page.goto((tmp_path / f"{name}.html").as_uri())
        seen.append([page.locator(part).text_content() for part in (".ge-why", ".ge-strip")])
        page.close()
    assert seen[0] == seen[1]


def test_two_voila_visitors_step_apart(lab, tmp_path):
    cell = nbformat.v4.new_code_cell("from tests.pitfalls import order\norder(False)")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "lesson.ipynb")
    with served(tmp_path, ["voila", "lesson.ipynb", "--Voila.ip=127.0.0.1"], "/voila/static/none") as address:
        visitors = [lab.browser.new_page() for _ in range(2)]
        for page in visitors:
            page.goto(address, timeout=90_000, wait_until="commit")
        for page, button, number in zip(visitors, (".ge-step", ".ge-back"), (6, 4), strict=True):
            at_event(page, 5)
            page.locator(button).click()
            at_event(page, number)
            the_still_is_hidden(page)
        at_event(visitors[0], 6)
        for page in visitors:
            page.close()
