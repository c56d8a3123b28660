"""What a Stepper has sent to the browser, and the browser's actions, with no browser."""

import json


def moment(stepper):
    return json.loads(stepper.children[0].moment)


def setup(stepper):
    return json.loads(stepper.children[0].setup)


def side(stepper, index=0):
    return moment(stepper)["sides"][index]


def why(stepper, index=0):
    return side(stepper, index)["record"]["why"]


def act(stepper, action, value=None):
    stepper.children[0]._handle_custom_msg({"action": action, "value": value}, [])


def linted(stepper):
    """With the findings that a browser's first paint would have asked for."""
    stepper._linter.check(stepper._moments.sides)
    stepper._found()
    return stepper


def row(stepper, name, part="words"):
    return [column["cells"].get(name, {}).get(part) for column in side(stepper)["strip"]["columns"]]


def band(stepper, name, number=0):
    return [bands and bands[number]["words"] for bands in row(stepper, name, "bands")]


def marks(stepper):
    """The places of the tracks' marks, by symbol, with the whole feed in view."""
    act(stepper, "look", "feed")
    return {each["symbol"]: each["marks"] for each in side(stepper)["map"]["drawn"] if each.get("isOther")}


def features(stepper):
    return [each for layer in stepper.children[1].layers[-2:] for each in layer.data["features"]]


def targets(stepper):
    return {each["label"]: (each["count"], each["isFault"]) for each in setup(stepper)["targets"]}
