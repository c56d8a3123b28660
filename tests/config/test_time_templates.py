import pandas as pd
import pytest

import geoevent_nb as ge
from tests.config.administrator import assert_rebuilt
from tests.config.exports import comparison, export

# Wednesday three times, then Sunday, then a Monday of the next year.
TIMES = [
    "2024-05-01T07:00Z",
    "2024-05-01T09:30Z",
    "2024-05-01T18:00Z",
    "2024-05-05T08:30Z",
    "2025-02-03T11:59:10Z",
]
FEED = ge.as_feed(pd.DataFrame({"id": "T1", "seen": TIMES, "n": range(5)}), "GPS")


def opened(folder, operator, template, **options):
    return ge.read_config(
        export(folder, f"<filter>{comparison('$RECEIVED_TIME', operator, template)}</filter>"), **options
    )


@pytest.mark.parametrize(
    ("operator", "template", "tz", "passing"),
    [
        (">=", "8h 30m", None, [1, 2, 3, 4]),
        (">", " 30m  8h", None, [1, 2, 4]),
        (">=", "8h 30m", "America/New_York", [2]),
        ("<=", "11h", None, [0, 1, 3, 4]),
        ("=", "11h 59m 10s", None, [4]),
        ("IN", "11h, 18h", None, [2, 4]),
        ("IN", "1D,2D", None, [3, 4]),
        ("!=", "2024y 5M 1d", None, [3, 4]),
        (">", "2024y 5M 1d 9h", None, [2, 3, 4]),
        ("IN", "2025y 2M,4D 7h", None, [0, 4]),
        (">=", "30m", None, [1, 3, 4]),
        (">", "2024-05-02T00:00:00Z", None, [3, 4]),
    ],
)
def test_an_exported_template_is_read_and_written_again(tmp_path, operator, template, tz, passing):
    service = opened(tmp_path, operator, template, tz=tz).services["S"]
    assert ge.replay(service, FEED).output["n"].tolist() == passing
    assert assert_rebuilt(service, FEED, folder=tmp_path).approximate == []


@pytest.mark.parametrize(("operator", "template"), [(">=", "8h 30m"), ("IN", "2D,4D"), ("<", "17h")])
def test_the_sheet_has_it_as_it_was(tmp_path, operator, template):
    assert f"$RECEIVED_TIME {operator} {template}\n" in str(
        ge.build_sheet(opened(tmp_path, operator, template).services["S"])
    )


@pytest.mark.parametrize("template", ["25h", "8h 9h", "0D", "half past eight", "8h,2024-05-01"])
def test_one_that_could_not_run_is_not_supported(tmp_path, template):
    assert opened(tmp_path, "IN", template).unsupported["node"].tolist() == ["n0"]


def test_the_server_has_one_time_zone():
    chain = ge.Filter("HOUR(seen) > 8") | ge.Filter("HOUR(seen AT TIME ZONE 'Asia/Tokyo') > 8")
    sheet = ge.build_sheet(chain, FEED)
    assert sheet.approximate == ["Filter_2"] and "Asia/Tokyo" in sheet.warnings[0]
