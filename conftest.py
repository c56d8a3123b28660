import os
import re
import sys

import pytest

os.environ["GEOEVENT_NB_BASEMAP"] = "none"  # No test asks an outside host for tiles.

NO_JUPYTER = re.compile(r"No module named '(nbformat|nbclient|jupyter_\w+|playwright|hatchling|zensical)'")


@pytest.fixture(autouse=True)
def _doctests_write_in_a_temporary_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail the run if any test is skipped")
    parser.addoption(
        "--without-jupyter", action="store_true", help="leave out the files that import Jupyter or a browser"
    )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if collector.config.getoption("--without-jupyter") and NO_JUPYTER.search(report.longreprtext):
        # pytest keeps the half-run module, and a file that imported it would fail for another reason.
        sys.modules.pop(report.nodeid.removesuffix(".py").replace("/", "."), None)
        return pytest.CollectReport(report.nodeid, "passed", None, [])
    return report


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--forbid-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
