import base64
import gzip
import json
import re


def steppers(html):
    """The data of each stepper in a saved page."""
    return [
        json.loads(gzip.decompress(base64.b64decode(each)))
        for each in re.findall(r'data-replay="([^"]*)"', html)
    ]


def unpacked(html):
    return steppers(html)[0]


def all_text(path):
    """All that someone could dig out of a saved page."""
    html = path.read_text(encoding="utf-8")
    return re.sub(r'data-replay="[^"]*"', "", html) + json.dumps(steppers(html), ensure_ascii=False)
