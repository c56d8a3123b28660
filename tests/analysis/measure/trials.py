"""`lint` on sound services, and on each after every kind of change."""

import warnings
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

import geoevent_nb as ge
from tests.analysis.measure.edits import EDITS, Edit
from tests.analysis.measure.harm import HARMFUL, NO_EFFECT, OTHER_QUESTION, Truth
from tests.analysis.measure.scenes import SPOILS, harbor_scene, random_scene
from tests.analysis.measure.services import FAMILIES, sound_service
from tests.analysis.measure.words import Unclear, carried_out
from tests.analysis.samples import notebook

SOUND = "sound"
CHANGES = {each.__name__: each for each in (*EDITS, *SPOILS)}
SCENES = (random_scene, harbor_scene)
_DRAWS = 6  # A blind edit often makes a service that refuses to run. That is no silent fault, so it is drawn again.
_OF_ANY_FEED = ("boundary-flapping", "fence-skipped")  # More of these is no sign that a change was seen.


class Trial(NamedTuple):
    seed: int
    family: str
    change: str  # Its kind, or "none".
    words: str
    outcome: str
    is_noticed: bool  # It has a finding that the sound service on its own feed lacks, and not one about cost.
    alarms: list[str]  # The findings which say that the service is wrong.
    fixes: int
    worse: list[str]  # The fixes that leave some output farther from its right answer.
    unclear: list[str]  # The fixes whose words do not lead to `fixed`.
    story: str

    @property
    def troubles(self):
        return {
            "missed": [self.words] * (self.outcome == HARMFUL and not self.is_noticed),
            "false alarm": self.alarms if self.outcome in (SOUND, OTHER_QUESTION, NO_EFFECT) else [],
            "fix does harm": self.worse,
            "words mislead": self.unclear,
        }


def trials(seed, family, changes=tuple(CHANGES), scenes=SCENES):
    """One sound service, and then one change of each kind. Each depends only on the seed, the family and its kind."""
    number = FAMILIES.index(family)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ge.GeoEventWarning)
        random = np.random.default_rng([seed, number])
        sound = sound_service(family, scenes[(seed + number) % len(scenes)](random), random)
        judged = partial(_judged, seed, family, sound.questions)
        first, known = judged("none", sound.scene, Edit("as it is", sound.plan), None)
        assert first.outcome == SOUND, f"The plain loops and the engine disagree:\n{first.story}"
        found = [first]
        for change in changes:
            random = np.random.default_rng([seed, number, list(CHANGES).index(change)])
            if (changed := _changed(sound, change, random)) is not None:
                found.append(judged(change, *changed, known)[0])
    return found


def _changed(sound, change, random):
    if CHANGES[change] in SPOILS:
        if sound.scene.polls:  # A poll is a snapshot: its rows have no arrival of their own.
            return None
        return CHANGES[change](sound.scene, random), Edit(change, sound.plan)
    for _ in range(_DRAWS):
        if (edit := CHANGES[change](sound.plan, sound.scene, random)) is None:
            return None
        try:
            run = ge.replay(service := edit.plan.service(), sound.scene.feeds)
            for output, question in sound.questions.items():
                question.facts(service, run, output)
        except (ge.GeoEventError, KeyError):
            continue
        return sound.scene, edit
    return None


def _judged(seed, family, questions, change, scene, edit, known):
    """A trial, and how many events each of its findings has."""
    with notebook(zones=scene.fences) as variables:
        service = edit.plan.service()
        truth = Truth(questions, scene, edit.plan, edit.placed)
        findings = ge.lint(service, scene.feeds)
        fixes = [(each.code, each) for each in findings if each.fixed is not None]
        if fixes:
            fixes.append(("all together", findings))
        worse, unclear = _tried(fixes, truth, edit.plan, variables)
        lines = [
            f"{scene.name}: {edit.words}",
            repr(service),
            f"From the truth: {truth.before}",
            *map(repr, findings),
        ]
    sizes = {
        (each.code, each.node, each.severity): len(each.positions)
        for each in findings
        if each.severity != "cost"
    }
    is_noticed = known is not None and any(
        key not in known or (size > known[key] and key[0] not in _OF_ANY_FEED) for key, size in sizes.items()
    )
    outcome = SOUND if known is None and truth.outcome == NO_EFFECT else truth.outcome
    alarms = [each.code for each in findings if each.severity in ("cannot run", "wrong results")]
    story = "\n".join([*lines, *worse, *unclear])
    return Trial(
        seed, family, change, edit.words, outcome, is_noticed, alarms, len(fixes), worse, unclear, story
    ), sizes


def _tried(fixes, truth, plan, variables):
    worse, unclear, verdicts = [], [], {}
    for code, finding in fixes:
        words = finding.fix.words
        if (key := (words, repr(finding.fixed))) not in verdicts:
            run = truth.replay(finding.fixed)
            verdicts[key] = truth.distances(finding.fixed, run), _misleads(words, plan, variables, truth, run)
        after, how = verdicts[key]
        if any(after[output] > distance for output, distance in truth.before.items()):
            worse.append(f"{code}: {words} It leaves {after}")
        if how or (isinstance(finding, ge.Finding) and words.removesuffix(".") not in finding.message):
            unclear.append(f"{code}: {how or 'The message lacks the words.'}")
    return worse, unclear


def _misleads(words, plan, variables, truth, fixed):
    """Why following the words gives other outputs than `fixed` does, or other nodes."""
    try:
        followed = truth.replay(carried_out(words, plan, variables).service())
    except (Unclear, ge.GeoEventError) as error:
        return f"Cannot follow: {error}"
    ours, theirs = (
        sorted(
            (type(run.node(name)).__name__, *counts)
            for name, *counts in run.summary()[["received", "sent"]].itertuples()
            if not isinstance(run.node(name), ge.Input)
        )
        for run in (followed, fixed)
    )
    is_same = ours == theirs and all(followed[output].equals(fixed[output]) for output in fixed)
    return "" if is_same else f"Gives another service: {words}"


def figures(found):
    """The four targets, each as a count and the number that it is out of."""
    outcomes = Counter(each.outcome for each in found)
    alarmed = Counter(each.outcome for each in found if each.alarms)
    fixes = sum(each.fixes for each in found)
    return {
        "Harmful changes that get a finding": (
            sum(each.is_noticed for each in found if each.outcome == HARMFUL),
            outcomes[HARMFUL],
        ),
        "Sound services with a finding of wrong results": (alarmed[SOUND], outcomes[SOUND]),
        "Changes that ask a different question, with one": (
            alarmed[OTHER_QUESTION],
            outcomes[OTHER_QUESTION],
        ),
        "Changes with no effect on this feed, with one": (alarmed[NO_EFFECT], outcomes[NO_EFFECT]),
        "Fixes that leave an output farther from the truth": (sum(len(each.worse) for each in found), fixes),
        "Fixes whose words, carried out, give `fixed`": (
            fixes - sum(len(each.unclear) for each in found),
            fixes,
        ),
    }
