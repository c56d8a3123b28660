"""Doing what a fix says, as a user would who has only its words."""

import ast
import operator
import re
from functools import reduce

import geoevent_nb as ge
from tests.analysis.measure.plans import Step

NAME = r"'([^']+)'"
PLACE = rf"just (above|below|before the output) {NAME}"
SPATIAL = re.compile(r"(ENTER|EXIT|INSIDE|OUTSIDE) (ANY|ALL) ([^()]+)")
OF_THE_SERVER = ("max_tracks", "first_event_triggers_enter", "first_event_triggers_exit")


class Unclear(Exception):
    """Words that a user could not act on."""


def carried_out(words, plan, variables):
    """The plan after each step of the words. `variables` are the user's: `ge`, and the fences as `zones`."""
    plan = plan.copy()
    for sentence in words.removesuffix(".").split("; then "):
        for pattern, action in _ACTIONS.items():
            if found := re.fullmatch(pattern, sentence[0].upper() + sentence[1:], re.DOTALL):
                try:
                    action(plan, variables, *found.groups())
                except (KeyError, NameError, SyntaxError, ge.GeoEventError) as error:
                    raise Unclear(f"{sentence}: {error!r}") from error
                break
        else:
            raise Unclear(sentence)
    return plan


def _put(plan, step, side, target, name=None):
    if side != "below":
        plan.insert_above(target, step, name)
        return
    name = name or plan.free_name(step.kind.__name__)
    plan.redirect(target, [(name, None)])
    plan.add(step, [(target, None)], name)


def _typed(code, variables):
    node = eval(code, dict(variables))
    return Step(type(node), {option: value for option, value in node.settings.items() if option != "name"})


def _move(plan, variables, name, side, target):
    _put(plan, plan.remove(name), side, target, name)


def _add(plan, variables, code, side, target):
    _put(plan, _typed(code, variables), side, target)


def _add_on_side(plan, variables, code, joiner, side):
    def brings(link):
        route = (plan.steps[name] for name in (link[0], *plan.above(link[0])))
        return any(step.kind is ge.Input and step.settings["definition"] == side for step in route)

    step = _typed(code, variables)
    plan.sources[joiner] = [
        plan.add(step, [link])[0] if brings(link) else link for link in plan.sources[joiner]
    ]


def _remove(plan, variables, name):
    plan.remove(name)


def _set(plan, variables, settings, name):
    for setting in re.split(r" and (?=\w+(?:=| to ))", settings):
        option, how, text = re.fullmatch(r"(\w+)(=| to )(.*)", setting, re.DOTALL).groups()
        value = eval(text, dict(variables)) if how == "=" else _condition(text, variables["zones"])
        if option in OF_THE_SERVER:
            plan.server[option] = value
        else:
            plan.steps[name] = plan.steps[name].setting(**{option: value})


def _condition(text, fences):
    """A condition as GeoEvent Manager shows it."""
    if not SPATIAL.search(text):
        return ge.where(text)
    if found := SPATIAL.fullmatch(text):
        return ge.spatial(found[1].lower(), fences.select(found[3]), match=found[2].lower())
    parts, between, depth = [], "", 0
    for letter in text:
        depth -= letter == ")"
        if depth:
            parts[-1] += letter
        elif letter == "(":
            parts.append("")
        else:
            between += letter
        depth += letter == "("
    conditions = [_condition(part, fences) for part in parts]
    if between.startswith("NOT"):
        return ~conditions[0]
    return reduce(operator.or_ if "OR" in between else operator.and_, conditions)


def _separate(plan, variables, outputs, names):
    outputs, names = (ast.literal_eval(f"[{each.replace(' and ', ', ')}]") for each in (outputs, names))
    others = {name for output in plan.outputs if output not in outputs for name in plan.above(output)}
    copies = {}
    for name in (*names, *outputs):
        links = [(copies.get(source, source), port) for source, port in plan.sources[name]]
        if name in others:
            ((copies[name], _),) = plan.add(plan.steps[name], links)
        else:
            plan.sources[name] = links


_ACTIONS = {
    rf"Move {NAME} to {PLACE}": _move,
    rf"Add (.+) just above {NAME}, for the {NAME} events only": _add_on_side,
    rf"Add (.+) {PLACE}": _add,
    rf"Remove {NAME}": _remove,
    rf"Set (.+) on {NAME}": _set,
    r"Give the outputs? (.+) (?:its|their) own copy of (.+), and leave that as it is": _separate,
}
