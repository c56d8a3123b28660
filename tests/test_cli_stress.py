import json
from pathlib import Path

import pytest

from tests.config.exports import export
from tests.test_cli import EXPORT, HARBOR, run  # noqa: F401
from tests.test_lint_json import types

EXITS = ["stress", EXPORT, "--service", "County exits", *HARBOR]


def test_it_reports_and_fails_a_build_past_a_given_harm(run, tmp_path):  # noqa: F811
    status, report, _ = run(*EXITS, "--json", "--html", page := tmp_path / "bad days.html")
    report = json.loads(report)
    assert (status, report["version"], report["untried"]) == (0, 1, [])
    stored = json.loads(Path(__file__).with_name("version_1.stress.json").read_text(encoding="utf-8"))
    assert set().union(*map(types, stored["mishaps"])) <= set().union(*map(types, report["mishaps"]))
    assert {each["ordinary"] for each in report["mishaps"]} == {99}
    assert any("UpdateOnly" in (each["remedy"] or "") for each in report["mishaps"])
    assert "LateBatch(" in page.read_text(encoding="utf-8")
    worst = max(each["missing"] + each["extra"] + each["different"] for each in report["mishaps"])
    assert run(*EXITS, "--max-harm", worst)[0] == 0
    status, report, _ = run(*EXITS, "--max-harm", "10%")
    assert status == 1 and f"harms {worst} outputs, which is past --max-harm" in report


def test_what_was_not_tried_does_not_pass(run, tmp_path):  # noqa: F811
    status, _, error = run("stress", EXPORT)
    assert status == 2 and "Give --feed" in error
    status, report, error = run("stress", EXPORT, "--json", *HARBOR[:2], "--service", "County exits")
    assert status == 2 and "County exits was not tried" in error and json.loads(report)["untried"]
    with pytest.raises(SystemExit):
        run("stress", export(tmp_path), "--max-harm", "lots")
