"""Following an error's advice, and hiding what a table's names say."""

import ast
import re

import numpy as np
import pandas as pd

import geoevent_nb as ge

_VALUE = r"(?:'[^']*'|\[[^\]]*\]|True|False)"


def offered(error):
    """Each set of options that an error offers."""
    calls = re.findall(rf"\b\w+={_VALUE}(?:, \w+={_VALUE})*", str(error))
    return [
        {each.arg: ast.literal_eval(each.value) for each in ast.parse(f"f({call})").body[0].value.keywords}
        for call in calls
    ]


def answering(read, right, **options):
    """The feed, and the options that it asked for. Each question must offer an answer that `right` holds."""
    try:
        return read(**options), options
    except ge.InputError as error:
        answers = [
            each for each in offered(error) if each.items() <= right.items() and each.keys() - options.keys()
        ]
        assert answers, error
        return answering(read, right, **options, **answers[0])


def disguised(table, seed, decoys):
    """The table under names that mean nothing, and the new name of each old one."""
    random, rows = np.random.default_rng(seed), len(table)
    if decoys:
        start = pd.Timestamp("2001-02-03T04:05:06Z")
        extra = {
            "fleet": "F1",
            "key": [f"{number:032x}" for number in random.integers(2**62, size=rows, dtype=np.int64)],
            "mood": random.choice(["red", "green", "blue"], rows),
            "home x": 12.34567,
            "home y": 45.67891,
            "since": start.isoformat(),
            "noise x": random.uniform(100, 101, rows),
            "noise y": random.uniform(20, 21, rows),
        }
        table = pd.concat([pd.DataFrame(extra), table.reset_index(drop=True)], axis="columns")
    names = {name: "".join(random.choice(list("bcfjkqvwz"), 6)) for name in table}
    return table.rename(columns=names), names


def through_pandas(read, error):
    """The feed that an error's "pass ... and then call ge.as_feed(...)" gives."""
    options, call = re.search(r"(\w+=\S+) and then call (ge\.as_feed\(.*\))", str(error)).groups()
    return eval(call, {"ge": ge, "feed": read(**offered(options)[0])})
