"""Running notebooks, and writing each as a page."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import zmq
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from ..model.errors import InputError, shortened
from ..views.notebook_page import NotebookPage, notebook_page, notebook_styles
from ..views.page import FOR_A_PAGE, checked_path, is_a_page, write_page
from .printing import say

_MOST_KERNELS = 4
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def write_pages(pages: Mapping[Path, Path], *, replaces_any: bool = False) -> None:
    """Run each notebook, and write it to its page. If any of them fails, nothing is written."""
    notebooks = {path: _read(path) for path in pages}
    for page in pages.values():
        if Path(checked_path(page)).exists() and not replaces_any and not is_a_page(page):
            raise InputError(
                f"{page} is there already, and is not a page of ours. Move it, or write elsewhere."
            )
    names = {notebook.name: page.name for notebook, page in pages.items()}

    def made(path: Path) -> NotebookPage:
        say(f"Running {path.name}")
        _run(notebooks[path], path)
        return notebook_page(notebooks[path], path, names)

    if len(pages) == 1:  # In this thread, Ctrl-C reaches the kernel.
        bodies = list(map(made, pages))
    else:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS)) as pool:
            bodies = list(pool.map(made, pages))
    for page, (title, body) in zip(pages.values(), bodies, strict=True):
        write_page(page, title, [body], css=notebook_styles())
        say(f"{page}: {page.stat().st_size / 1e6:.1f} MB")


def _read(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook. Give a file that Jupyter saved as .ipynb.") from None


def _run(notebook: NotebookNode, path: Path) -> None:
    """A Python notebook runs in this very Python, whatever its author's kernel was called."""
    spec = notebook.metadata.get("kernelspec", {})
    if spec.get("language", "python").lower() == "python":
        kernel = AsyncKernelManager(
            kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
        )
    else:
        kernel = AsyncKernelManager(kernel_name=spec["name"])
    if kernel.has_trait("transport_encryption") and zmq.has(
        "curve"
    ):  # Else a recent kernel prints a warning.
        kernel.set_trait("transport_encryption", "auto")
    reached = [0]
    for cell in notebook.cells:  # A cell that is skipped would keep those of an earlier run.
        cell.get("outputs", []).clear()
    client = NotebookClient(
        notebook,
        kernel,
        resources={"metadata": {"path": str(path.parent)}},
        store_widget_state=False,
        coalesce_streams=True,
        on_cell_start=lambda cell, cell_index: reached.append(cell_index),
    )
    try:
        client.execute(cleanup_kc=True, env=os.environ | {FOR_A_PAGE: "1", "TQDM_DISABLE": "1"})
    except CellExecutionError as error:
        _raise_first_error(path, notebook)  # For an error in drawing, the kernel's reply names none.
        raise _failure(path, notebook, reached[-1], f"{error.ename}: {error.evalue}") from None
    except DeadKernelError:
        raise _failure(path, notebook, reached[-1], "Its kernel died.") from None
    except NoSuchKernel:
        raise InputError(f"{path.name} needs the kernel {spec['name']!r}, which is not installed.") from None
    _raise_first_error(path, notebook)  # One in `display` does not fail its cell.


def _raise_first_error(path: Path, notebook: NotebookNode) -> None:
    for at, cell in enumerate(notebook.cells):
        for output in cell.get("outputs", ()):
            if output.output_type == "error" and "raises-exception" not in cell.metadata.get("tags", ()):
                raise _failure(path, notebook, at, f"{output.ename}: {output.evalue}")


def _failure(path: Path, notebook: NotebookNode, at: int, what: str) -> InputError:
    first_line = shortened(notebook.cells[at].source.strip().partition("\n")[0], 80)
    return InputError(
        f"Cell {at + 1} of {path.name} failed, so no page was written.\n"
        f"  It begins: {first_line}\n  {_COLOURS.sub('', what)}"
    )
