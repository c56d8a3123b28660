"""Every public function, class and command, on a small and a large feed, beside what a user would write instead.

The feed is a week of ships in New York's harbor. Times are CPU seconds, and a row that fails ends the run.
`python -m benchmarks.functions WORD ...` runs the rows with those words.
"""

import os
import re
import subprocess
import sys
import time
import warnings

import geoevent_nb as ge

from .calls import commands, library, servers
from .calls.inputs import prepared, the_week
from .report import at_most, best_of, milliseconds, print_table

SIZES = (1_000, 100_000)
ROWS = library.ROWS | servers.ROWS | commands.ROWS
# What has no row of its own: it is the result of a row's call, is only a name, or is in another benchmark.
RESULTS = (
    "BuildSheet ClusterRun Comparison Condition Explanation Explorer Finding Findings Profile Recording "
)
RESULTS += "Stats Stress Sweep Verdict Visits"
NAMES = "FieldType Mishap mishaps sources unnamed"
ELSEWHERE = "replay_on_cluster TCP"


def untimed():
    """The public names and commands that no benchmark times. `processors` ranks the processors."""
    usage = subprocess.check_output([sys.executable, "-m", "geoevent_nb.cli", "-h"], encoding="utf-8")
    wanted = {*ge.sources.__all__, *ge.mishaps.__all__}
    for name in ge.__all__:
        kind = getattr(ge, name)
        if not (isinstance(kind, type) and issubclass(kind, ge.Processor | Exception)):
            wanted.add(name)
    timed = re.findall(r"\w+", " ".join([*library.ROWS, *servers.ROWS, RESULTS, NAMES, ELSEWHERE]))
    listed = {f"command {name}" for name in re.findall(r"(?m)^    (\w+)", usage)}
    return (wanted - set(timed)) | (listed - set(ROWS))


def cpu():
    return time.process_time() + sum(os.times()[2:4])


def seconds(work, given):
    """The first try loads modules, so a short one is tried again."""
    first = best_of(1, work, prepare=lambda: (given,), clock=cpu)[0]
    return first if first > 1.5 else min(first, best_of(1, work, prepare=lambda: (given,), clock=cpu)[0])


def main(words):
    import matplotlib

    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    assert not (missing := untimed()), f"Add a row for each of {missing}."
    chosen = {name: row for name, row in ROWS.items() if not words or any(word in name for word in words)}
    week, table = the_week(), {name: {"Call": f"`{name}`", "Against": row[2]} for name, row in chosen.items()}
    for size in SIZES:
        with prepared(week.head(size)) as given:
            peers = {}
            for name, (ours, theirs, _) in chosen.items():
                mine = seconds(ours, given)
                peers[theirs] = peers.get(theirs) or seconds(theirs, given)
                table[name][f"{size:,}"] = milliseconds(mine)
                table[name][f"Cost on {size:,}"] = at_most(mine / peers[theirs], 0.5)
    print_table("Every function and command", list(table.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
