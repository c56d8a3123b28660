"""Timing and printing, the same way for every benchmark."""

import gc
import re
import time
from pathlib import Path


def best_of(repeats, work, *, prepare=tuple, clock=time.perf_counter):
    """The least time that `work(*prepare())` takes, not counting `prepare`, and its last result."""
    times = []
    for _ in range(repeats):
        arguments, result = prepare(), None
        gc.collect()
        began = clock()
        result = work(*arguments)
        times.append(clock() - began)
    return min(times), result


def peak_memory():
    """The most bytes that this process has held."""
    if (status := Path("/proc/self/status")).exists():  # Linux's `getrusage` counts the parent's peak too.
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text("utf-8"))[1])
    import psutil

    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss)


def at_least(ratio, target):
    """A ratio as a table cell, marked when it is under its target."""
    return _times(ratio) + ("" if ratio >= target else f" (short of {_times(target)})")


def at_most(ratio, target):
    return _times(ratio) + ("" if ratio <= target else f" (over {_times(target)})")


def milliseconds(seconds):
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f} ms"


def print_table(title, rows):
    """Dicts with the same keys, as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def _times(ratio):
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 3 else 2}f}×"
