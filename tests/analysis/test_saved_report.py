import html
import re

import pytest

import geoevent_nb as ge
from geoevent_nb import cli
from tests.analysis.samples import IN, OUT, F, tagged, track
from tests.analysis.test_pasting import FIXABLE
from tests.browser import chromium
from tests.config.exports import export
from tests.test_cli import EXPORT, HARBOR


def text_of(path):
    page = re.sub(r"<(script|style)\b.*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return html.unescape(re.sub(r"<[^>]*>", " ", page))


@pytest.mark.parametrize("code", FIXABLE)
def test_each_finding_comes_with_its_message_its_changes_and_a_stepper(tmp_path, code):
    findings = ge.lint(*FIXABLE[code])
    findings.save(path := tmp_path / "report.html")
    # The example is left out, since it may quote any field.
    assert all(part in text_of(path) for each in findings for part in (each.label, each.cause, each.advice))
    assert "What to change in GeoEvent Manager" in text_of(path) and "nothing to change" not in text_of(path)
    assert path.read_text(encoding="utf-8").count("data-replay=") == sum(
        bool(each.positions) for each in findings
    )


def test_a_report_with_no_feed_says_so(tmp_path):
    ge.lint(tagged("exit")).save(path := tmp_path / "report.html")
    assert "not everything was checked" in text_of(path) and "null-geometry" in text_of(path)


def test_names_stay_text(tmp_path):
    name = "</script><img src=x>"
    service = ge.Service(ge.EveryNth(2, name=name) | ge.GeoTagger(F, "exit"), name=name)
    ge.lint(service, track(OUT, IN, OUT, id=name)).save(path := tmp_path / "report.html")
    assert "<img" not in path.read_text(encoding="utf-8").partition('<script type="module"')[
        0
    ] and name in text_of(path)


def test_the_command_line_saves_what_it_could_not_open_and_overwrites_no_input(tmp_path):
    path = export(tmp_path, flow=[("in", "nowhere")])
    assert cli.main(["lint", str(path), "--html", str(tmp_path / "report.html")]) == 2
    assert "could not be opened" in text_of(tmp_path / "report.html")
    assert cli.main(["lint", str(path), "--html", str(path)]) == 2 and path.read_text().startswith(
        "<template>"
    )


@pytest.mark.browser
@pytest.mark.slow
def test_an_exports_report_steps_in_a_browser_with_no_network(tmp_path):
    path = tmp_path / "report.html"
    cli.main([str(each) for each in ("lint", EXPORT, *HARBOR, "--html", path)])
    with chromium() as browser:
        page, problems = browser.new_page(), []
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
        )
        page.goto(path.as_uri())
        first = page.locator("article").first
        first.get_by_text("event 173").wait_for()
        first.get_by_role("button", name="Show the fix beside this").click()
        first.get_by_text("With the fix").first.wait_for()
        assert "Name the county" in page.locator(".ge-overview").first.text_content()
        assert "Leaves a county" in page.locator(".ge-at-fault").text_content()
        assert page.locator("article .ge-stepper").count() == 3 and problems == []
