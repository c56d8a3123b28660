"""JupyterLab or Voila on loopback, and a headless Chromium that can reach nothing else."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import nbformat
import requests
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_LAB = [
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
_SETTINGS = {
    "notebook-extension/tracker": '{"windowingMode": "none"}',  # Or cells that are out of sight are not drawn.
    "apputils-extension/notification": '{"fetchNews": "false"}',
}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def served(folder, command, ready):
    """Run a Jupyter program in a folder, and give its address once the path `ready` answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    homes = {
        f"JUPYTER{name}_DIR": str(folder / f".{name}")
        for name in ("_CONFIG", "_DATA", "_RUNTIME", "LAB_SETTINGS", "LAB_WORKSPACES")
    }
    for name, values in _SETTINGS.items():
        file = folder / ".LAB_SETTINGS" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(values)
    environment = os.environ | homes | {"GEOEVENT_NB_BASEMAP": "none", "IPYTHONDIR": str(folder / ".ipython")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])  # So that a notebook can import from tests/.
    with (folder / "server.log").open("w") as log:
        arguments = [sys.executable, "-m", *command, "--no-browser", f"--port={port}"]
        server = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        address = f"http://127.0.0.1:{port}"
        for _ in range(600):
            try:
                requests.get(address + ready, timeout=5)
                break
            except requests.RequestException:
                assert server.poll() is None, (folder / "server.log").read_text()
                time.sleep(0.1)
        yield address
    finally:
        server.terminate()
        server.wait(30)


class Lab:
    def __init__(self, folder, address, token, browser):
        self.folder, self._address, self._token, self.browser = folder, address, token, browser
        self._numbers = count()

    @contextmanager
    def opened(self, notebook, height=768, **options):
        """A page with a notebook open, at a laptop's size."""
        name = f"book{next(self._numbers)}"
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        page = self.browser.new_page(viewport={"width": 1366, "height": height}, **options)
        page.set_default_timeout(90_000)
        page.goto(f"{self._address}/lab/workspaces/{name}/tree/{name}.ipynb?token={self._token}")
        page.wait_for_function(
            """() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle"
            && !document.querySelector("#jupyterlab-splash")"""
        )
        try:
            yield page
        finally:
            page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
            page.close()

    @contextmanager
    def running(self, source, height=768, **options):
        """A page on which a notebook, or a cell of code, has run. It must end with no error in the console."""
        notebook = (
            nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
            if isinstance(source, str)
            else nbformat.read(source, 4)
        )
        notebook.cells.append(nbformat.v4.new_code_cell("print('All', 'run.')"))
        with self.opened(notebook, height, **options) as page:
            errors = errors_of(page)
            command(page, "notebook:run-all-cells")
            ended = page.locator(".jp-OutputArea-output:has-text('All run.'), [data-mime-type$='stderr']")
            ended.first.wait_for(state="attached")
            _nothing_went_to_stderr(page)
            yield page
            assert errors == [], errors


def _nothing_went_to_stderr(page):
    said = page.locator("[data-mime-type$='stderr']").all_inner_texts()
    assert said == [], said


def errors_of(page):
    """A list that gets the page's errors from now on. That a tile does not load is none of ours."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on(
        "console",
        lambda said: (
            errors.append(said.text)
            if said.type == "error" and "/tiles/" not in said.location["url"]
            else None
        ),
    )
    return errors


def rerun(page, source):
    """Run this in the notebook's first cell, and give its output once that holds a new widget."""
    page.evaluate(
        """async (source) => {
          for (const old of document.querySelectorAll(".ge-stepper")) old.classList.add("old");
          const { content } = jupyterapp.shell.currentWidget;
          content.activeCellIndex = 0;
          content.activeCell.model.sharedModel.setSource(source);
          await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        source,
    )
    _nothing_went_to_stderr(page)
    page.locator(".ge-stepper:not(.old) .ge-bar").first.wait_for()
    return page.locator(".ge-stepper").first


@contextmanager
def jupyter_lab(folder):
    token = secrets.token_hex(16)
    command = ["jupyterlab", "--ip=127.0.0.1", "--allow-root", f"--IdentityProvider.token={token}", *_LAB]
    with served(folder, command, "/api") as address, chromium() as browser:
        yield Lab(folder, address, token, browser)


def command(page, name, **arguments):
    page.evaluate("([name, options]) => { jupyterapp.commands.execute(name, options); }", [name, arguments])


def painting(page, at=0):
    """What one Stepper's map shows. A canvas has no element for each feature."""
    return (
        page.locator(".ge-map .leaflet-overlay-pane canvas").nth(at).evaluate("canvas => canvas.toDataURL()")
    )
