"""A seeded part of `benchmarks/findings.py`: every family of service, each with three kinds of change."""

import pytest

from tests.analysis.measure.harm import HARMFUL
from tests.analysis.measure.services import FAMILIES
from tests.analysis.measure.trials import CHANGES, trials

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found():
    kinds = list(CHANGES)
    return [
        trial
        for number, family in enumerate(FAMILIES)
        for trial in trials(0, family, [kinds[(number + 4 * turn) % len(kinds)] for turn in range(3)])
    ]


def stories(found, trouble):
    return [each.story for each in found if each.troubles[trouble]]


def test_harmful_changes_get_a_finding(found):
    harmful = sum(each.outcome == HARMFUL for each in found)
    assert harmful >= 20
    assert len(missed := stories(found, "missed")) <= 0.05 * harmful, "\n\n".join(missed)


@pytest.mark.parametrize("trouble", ["false alarm", "fix does harm", "words mislead"])
def test_no_finding_cries_wolf_and_each_fix_helps_as_worded(found, trouble):
    assert sum(each.fixes for each in found) >= 20
    assert not (cases := stories(found, trouble)), "\n\n".join(cases)
