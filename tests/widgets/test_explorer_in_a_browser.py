"""The Explorer in JupyterLab at 1366 × 768, by mouse and by keyboard. An error in the browser's console fails too."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

import geoevent_nb as ge
from tests.browser import command, rerun

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=90_000)

OPEN = "explorer = ge.explore(ge.datasets.harbor())\nexplorer"
PAPER = {"Light": "rgb(255, 255, 255)", "Dark": "rgb(17, 17, 17)"}
FITS = """(explorer) => {
  const outer = explorer.getBoundingClientRect();
  const parts = [...explorer.querySelectorAll(".ge-bar > *, .ge-map, .ge-tabs > *, table, .ge-strip")];
  const spills = parts.filter((part) => part.getBoundingClientRect().right > outer.right + 1);
  return outer.height <= 600 && !spills.length;
}"""


@pytest.fixture(scope="module", params=PAPER)
def theme(request, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    if request.param == "Dark":
        command(page, "apputils:change-theme", theme="JupyterLab Dark")
        expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    return request.param


@pytest.fixture
def explorer(page, theme):
    opened = rerun(page, OPEN)
    expect(opened.locator(".ge-status")).to_have_text("7,715 events · 227 tracks")
    expect(opened.locator(".leaflet-image-layer")).to_be_visible()
    expect(opened).to_have_css("background-color", PAPER[theme])
    opened.scroll_into_view_if_needed()
    assert opened.evaluate(FITS)
    return opened


def spot(part, across, down=0.5):
    box = part.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def filter_by(explorer, condition):
    explorer.get_by_label("Where").fill(condition)
    explorer.get_by_label("Where").press("Enter")


def name_it(explorer, name):
    expect(explorer.get_by_label("Name")).to_be_focused()
    explorer.page.keyboard.type(name)
    press(explorer.page, "Enter")
    expect(explorer.locator(".ge-visits", has_text=f"{name}: ")).to_have_text(
        re.compile(r"\d+ visits? by \d+ tracks?")
    )


def pasted(explorer):
    """The Explorer that the clipboard's cell makes."""
    expect(explorer.locator(".ge-copy")).to_have_text("Copied")
    names = {"ge": ge}
    exec(explorer.page.evaluate("navigator.clipboard.readText()"), names)
    again = names["explorer"]
    expect(explorer.locator(".ge-status b").first).to_have_text(f"{len(again.selection):,}")
    return again


def test_brush_filter_pick_draw_edit_delete_and_copy_with_the_mouse(page, explorer):
    bar, ground = explorer.get_by_role("slider"), explorer.locator(".ge-overlay")
    drag(page, spot(bar, 0.25), spot(bar, 0.5))
    expect(bar).to_have_attribute("aria-valuetext", "30 Jun 2020 00:15 to 00:30 UTC")
    drag(page, spot(bar, 0.4), spot(bar, 0.65))
    expect(bar).to_have_attribute("aria-valuetext", "30 Jun 2020 00:30 to 00:45 UTC")
    filter_by(explorer, "SOG > 1")
    expect(explorer.locator(".ge-status")).to_contain_text(re.compile(r"^\d{3} of"))
    status = explorer.locator(".ge-status").inner_text()
    filter_by(explorer, "SOGG > 1")
    expect(explorer.locator(".ge-refusal")).to_contain_text("Did you mean 'SOG'?")
    assert explorer.locator(".ge-status").inner_text() == status
    filter_by(explorer, "SOG > 1")

    explorer.get_by_role("button", name="Draw a fence").click()
    for corner in [(0.3, 0.3), (0.7, 0.3), (0.5, 0.7), (0.3, 0.3)]:
        page.mouse.click(*spot(ground, *corner))
    name_it(explorer, "Bay")
    drag(page, spot(explorer.get_by_label("Add a corner").last, 0.5), spot(ground, 0.25, 0.6))
    expect(explorer.get_by_label("Corner 4")).to_be_visible()
    for tool in ("Box", "Circle"):
        explorer.get_by_role("button", name="Draw a fence").click()
        explorer.get_by_role("button", name=tool, exact=True).click()
        drag(page, spot(ground, 0.8, 0.7), spot(ground, 0.9, 0.8))
        name_it(explorer, f"A {tool}")
    explorer.get_by_role("button", name="Delete").click()
    expect(explorer.get_by_role("tab", name="Fences")).to_have_text("Fences (2)")

    explorer.get_by_role("tab", name="Tracks").click()
    explorer.locator("tr", has_text="HAPPY HAULER").click()
    expect(explorer.locator(".ge-heading b")).to_have_text("HAPPY HAULER (367784630)")
    explorer.get_by_role("button", name="Copy as Python").click()
    again = pasted(explorer)
    assert (again.where, again.track) == ("SOG > 1", "367784630")
    assert again.fences.frame.set_index("name").count_coordinates().to_dict() == {"Bay": 5, "A Box": 5}


def test_brush_filter_pick_draw_edit_delete_and_copy_with_the_keyboard(page, explorer):
    bar, ground = explorer.get_by_role("slider"), explorer.locator(".ge-overlay")
    filter_by(explorer, "SOG > 1")
    press(page, *["Tab"] * 4)
    expect(bar).to_be_focused()
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "Shift+ArrowRight")
    expect(bar).to_have_attribute("aria-valuetext", "30 Jun 2020 00:00:30 to 00:03:45 UTC")
    press(page, " ")
    expect(explorer.locator(".ge-when")).not_to_contain_text("00:00:30")
    press(page, "Escape")
    expect(bar).to_have_attribute("aria-valuetext", "30 Jun 2020 00:00 to 01:00 UTC")

    explorer.locator("[aria-sort] button").focus()
    press(page, *["Tab"] * 4, "ArrowDown", "Enter")
    expect(explorer.locator(".ge-heading b")).to_contain_text("HAPPY HAULER")

    for name in ("Kept", "Gone"):
        explorer.get_by_role("button", name="Draw a fence").press("Enter")
        expect(ground).to_be_focused()
        press(
            page,
            " ",
            "Shift+ArrowLeft",
            " ",
            "Shift+ArrowUp",
            " ",
            "Shift+ArrowRight",
            "ArrowRight",
            " ",
            "Enter",
        )
        name_it(explorer, name)
        explorer.get_by_label("Corner 4").press("Delete")
        expect(explorer.get_by_label("Corner 4")).to_have_count(0)
    corner = """parseFloat(document.querySelector('[aria-label="Corner 1"]').style.left)"""
    left = page.evaluate(corner)
    explorer.get_by_label("Corner 1").press("Shift+ArrowRight")
    # The kernel's answer to an earlier key may come first, and show the corner where it was.
    page.wait_for_function(f"left => Math.abs({corner} - left - 16) <= 1", arg=left)
    ground.press("Delete")
    expect(explorer.get_by_role("tab", name="Fences")).to_have_text("Fences (1)")
    scale = explorer.locator(".ge-scale").inner_text()
    press(page, "+", "+")
    expect(explorer.locator(".ge-scale")).not_to_have_text(scale)

    explorer.get_by_role("button", name="Copy as Python").press("Enter")
    assert pasted(explorer).fences.frame.set_index("name").count_coordinates().to_dict() == {"Kept": 4}
    assert page.locator(".jp-Cell").count() == 2, "No key may reach JupyterLab."


def test_a_click_on_an_output_opens_the_stepper_there(page):
    cell = "ge.explore(ge.replay(ge.Filter('SOG > 50'), ge.datasets.campus().assign(SOG=[0, 0, 0, 0, 0, 60, 0, 0])))"
    explorer = rerun(page, cell)
    expect(explorer.locator(".ge-legend")).to_contain_text("output")
    explorer.scroll_into_view_if_needed()
    page.mouse.click(*spot(explorer.locator(".ge-outputs path"), 0.5))
    expect(page.locator(".ge-explorer + .ge-stepper .ge-status b")).to_have_text("event 5")


def test_the_work_outlives_the_kernel_in_the_clipboard_and_in_the_still(lab):
    with lab.running(
        f"import geoevent_nb as ge\n{OPEN}", permissions=["clipboard-read", "clipboard-write"]
    ) as page:
        explorer, still = page.locator(".ge-explorer"), page.locator(".jp-RenderedImage img")
        expect(explorer.locator(".leaflet-image-layer")).to_be_visible()
        expect(still).to_be_hidden()
        first = still.get_attribute("src")
        filter_by(explorer, "SOG > 10")
        expect(still).not_to_have_attribute("src", first)
        expect(explorer.locator(".ge-status b").first).to_have_text("624")
        page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
        page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        explorer.get_by_role("button", name="Copy as Python").click()
        assert pasted(explorer).where == "SOG > 10"
        saved = lab.folder / page.evaluate("() => jupyterapp.shell.currentWidget.context.path")
    with lab.opened(nbformat.read(saved, 4)) as page:
        expect(page.locator(".jp-RenderedImage img")).to_be_visible()
        assert page.locator(".jp-RenderedImage img").get_attribute("src").strip() != first.strip()
