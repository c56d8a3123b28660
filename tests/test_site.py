"""The manual as a site: built strictly, then read in a browser."""

import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.browser import CHROMIUM, chromium
from tests.test_docstrings import MEMBERS

ROOT = Path(__file__).parents[1]
# The search needs every word, and ranks headings first.
SYMPTOMS = {
    "exit has no name": "guides/exits",
    "missing exits": "guides/exits",
    "join not firing": "guides/joins",
    "join never fires": "guides/joins",
    "no output": "guides/services",
    "duplicates": "guides/mishaps",
    "duplicate alerts": "guides/mishaps",
    "restart": "guides/mishaps",
    "out of order": "guides/mishaps",
    "ghost tracks": "guides/polls",
    "old features not deleted": "guides/polls",
    "swapped coordinates": "guides/files",
    "wrong time zone": "guides/files",
    "points in the wrong place": "guides/files",
    "geofence not triggering": "guides/geofences",
    "too many alerts": "guides/alerts",
    "slow service": "guides/enrichment",
    "stale value": "pitfalls/stale-value",
    "out of memory": "guides/cluster",
    "blank map": "guides/stepper",
    "model not found": "guides/stepper",
}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The built pages' folder, and the address at which they are served."""
    tmp_path = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    shutil.copytree(ROOT / "geoevent_nb", tmp_path / "geoevent_nb")
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=tmp_path, check=True)
    folder = tmp_path / "site"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_site_can_be_read_and_searched_with_no_other_host(site):
    folder, address = site
    embedded = re.compile(r"<(?:script|link|img|iframe)[^>]*(?:src|href)=\"(?:https?:)?//")
    assert [file.name for file in folder.rglob("*.html") if embedded.search(file.read_text("utf-8"))] == []

    asked, failed = [], []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("response", lambda response: response.status < 400 or failed.append(response.url))
        page.on("pageerror", lambda error: failed.append(str(error)))
        for name in "index", "pitfalls/order", "reference/processors":
            page.goto(f"{address}{name}.html", wait_until="networkidle")
        assert "Cache Refresh Time Interval" in page.inner_text("article")  # It comes from a docstring.

        page.get_by_role("button", name="Search").click()
        page.keyboard.type("clear after join")
        page.locator("a[href*='guides/joins.html?'], a[href*='guides/joins.html#']").first.click()
        page.wait_for_url("**/guides/joins.html*")
    assert [url for url in asked if not url.startswith((address, "blob:", "data:"))] == []
    assert failed == []


def test_a_search_for_a_symptom_finds_its_guide_first(site):
    first = {}
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{site[1]}index.html", wait_until="networkidle")
        page.get_by_role("button", name="Search").click()
        best = page.locator("a[href*='.html?h=']").first
        for symptom in SYMPTOMS:
            page.keyboard.insert_text(symptom)
            first[symptom] = best.get_attribute("href").removeprefix(site[1]).partition(".html")[0]
            page.keyboard.press("Control+A")
            page.keyboard.press("Delete")
            best.wait_for(state="detached")
    assert first == SYMPTOMS


def test_the_reference_shows_each_member_that_it_lists(site):
    """An inherited one is left out in silence, unless its entry has `inherited_members`."""
    pages = "".join(page.read_text("utf-8") for page in (site[0] / "reference").glob("*.html"))
    assert "FeatureLayer.apply_edits" in MEMBERS
    assert set(MEMBERS) - set(re.findall(r'id="geoevent_nb\.([\w.]+)"', pages)) == set()
