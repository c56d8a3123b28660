import pytest


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    from tests.browser import CHROMIUM, jupyter_lab  # The other tests here run without Jupyter.

    if CHROMIUM is None:
        pytest.skip("Chromium is not installed.")
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture(scope="module")
def page(lab):
    """One notebook and one kernel for all the tests, each of which runs its own code in the first cell."""
    with lab.running("from tests.pitfalls import *") as opened:
        yield opened
