"""What a Stepper has sent to the browser, and the browser's actions, with no browser."""

import json


def moment(stepper):
    return json.loads(stepper.children[0].moment)


def setup(stepper):
    return json.loads(stepper.children[0].setup)


def side(stepper, index=0):
    return moment(stepper)["sides"][index]


def why(stepper, index=0):
    column = side(stepper, index)["strip"]["columns"][-1]
    assert column["id"] == moment(stepper)["id"], "This moment does not concern the strip's track."
    return column["why"]


def faults(stepper, index=0):
    return why(linted(stepper), index)["faults"]


def finding(stepper, index=0):
    """What Why says of the first fault here in the whole feed."""
    name = faults(stepper, index)[0]["finding"]
    return setup(stepper)["sides"][index]["findings"][name]


def act(stepper, action, value=None):
    stepper.children[0]._handle_custom_msg({"action": action, "value": value}, [])


def linted(stepper):
    """With the findings that a browser's first paint would have asked for."""
    stepper._linter.check(stepper._replay.sides)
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


def targets(stepper, index=0):
    both = [*setup(stepper)["targets"], *setup(stepper)["sides"][index]["targets"]]
    return {each["label"]: (each["count"], each["isFault"]) for each in both}


def drawn(stepper, symbol):
    everything = side(stepper)["map"]["drawn"]
    return [each for each in everything if each["symbol"] == symbol and not each.get("isOther")]
