"""Whether a change does harm, asks a different question, or has no effect.

An output's right answer comes from the plain loops of `answers`. An edit that places a node which filters or thins may
mean to narrow the question, so the output is then also right if

- it is about happenings, such as exits or silences, and is just what that node would keep of the right answer had it
  come last;
- it is about states, such as where a van is, and all that it sends is true;
- it keeps a layer, and is the right answer for the rows that the filter passes.

A service with an UpdateOnly asks only about the reports that come in time, so it may leave out the late ones.

All else that differs from the right answer is harm. An edit that leaves an output empty for one of those reasons may be
either, and is not scored.
"""

from collections import Counter

import geoevent_nb as ge
from tests.analysis.measure.answers import Fact, distance, in_time

HARMFUL, OTHER_QUESTION, NO_EFFECT, UNDECIDED = "harmful", "different question", "no effect", "undecided"
_NEAR = 10  # Typical intervals. Within these, a false fact is a true one at the wrong time.


class Truth:
    """The answers that each output of a changed service may give. Making one replays that service."""

    def __init__(self, questions, scene, plan, placed=()):
        self._questions, self._scene, self._plan = questions, scene, plan
        service = plan.service()
        self._sent = self._facts(service, self.replay(service))
        self._answers = {output: list(self._acceptable(output, placed)) for output in questions}
        self.before = self._distances(self._sent)

    @property
    def outcome(self):
        if any(self.before.values()):
            return HARMFUL
        narrowed = [
            name for name, facts in self._sent.items() if self._apart(name, facts, self._answers[name][0])
        ]
        if any(not self._sent[name] for name in narrowed):
            return UNDECIDED
        return OTHER_QUESTION if narrowed else NO_EFFECT

    def replay(self, service):
        return ge.replay(service, self._scene.feeds)

    def distances(self, service, run):
        """How far each output of a run is from the nearest answer that it may give."""
        return self._distances(self._facts(service, run))

    def _facts(self, service, run):
        return {output: question.facts(service, run, output) for output, question in self._questions.items()}

    def _distances(self, sent):
        return {
            name: min(self._apart(name, sent[name], each) for each in self._answers[name]) for name in sent
        }

    def _apart(self, output, sent, right):
        question = self._questions[output]
        return distance(
            sent, right, 2 if question.is_state else question.mistimed, _NEAR * self._scene.typical
        )

    def _acceptable(self, output, placed):
        question, scene = self._questions[output], self._scene

        def answer(reports):
            facts = sorted(question.answer(scene, reports), key=lambda fact: fact.due)
            return [fact._replace(track=scene.aliases.get(fact.track, fact.track)) for fact in facts]

        whole = answer(scene.true)
        right = list(question.then(whole))
        yield right
        if (
            not scene.polls
            and not scene.aliases
            and any(self._plan.steps[name].kind is ge.UpdateOnly for name in self._plan.above(output))
        ):
            on_time = in_time(scene.reports)
            yield list(question.then(answer([each for each in scene.true if each[:2] in on_time])))
        if placed and question.is_state:
            true = Counter(fact[:3] for fact in right) & Counter(fact[:3] for fact in self._sent[output])
            yield [Fact(*each) for each in true.elements()]
        for step in placed:
            if step.passes or step.thins:
                yield _kept(step, right)
                yield list(question.then(_kept(step, whole)))
            if step.passes and scene.polls:
                yield answer(list(filter(step.passes, scene.true)))


def _kept(step, facts):
    return list(step.thins(facts)) if step.thins else [fact for fact in facts if step.passes(fact.report)]
