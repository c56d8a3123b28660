import pytest


@pytest.fixture(autouse=True)
def _short_wait_for_a_sample(monkeypatch):
    monkeypatch.setattr("geoevent_nb.runners.live.sampling.SAMPLE_WAIT", 50_000_000)
