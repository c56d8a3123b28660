"""Live over TCP with 5% bad lines, against the same run with none."""

import json
import socket
from functools import partial

import geoevent_nb as ge

from .report import at_least, best_of, print_table

HEADER = "id,time,lon,lat,speed"


def fix(n):
    time = f"2024-05-01T{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}Z"
    return {"id": f"T{n % 500}", "time": time, "lon": 10 + n % 997 / 1000, "lat": 50.5, "speed": n % 90}


def as_csv(record):
    return ",".join(map(str, record.values()))


def bad_line(n, write):
    """In turn: cut off, a stray word, a value too many, and a bad position, time and number."""
    whole = write(fix(n))
    spoiled = [write(fix(n) | {field: "error"}) for field in ("lon", "time", "speed")]
    return [whole[:20], "ping", f"{whole},1", *spoiled][n // 20 % 6]


def handled(data):
    """From the start to the end of the stop."""
    source = ge.sources.TCP(0)
    with (
        ge.Live(ge.Filter("lat > 50"), source) as live,
        socket.create_connection(("127.0.0.1", source.port)) as to,
    ):
        to.sendall(data)
    return live.counts


def main(events=200_000):
    rows = []
    for name, header, write in [("CSV", [HEADER], as_csv), ("JSON", [], json.dumps)]:
        clean = [write(fix(n)) for n in range(events)]
        mixed = [bad_line(n, write) if n % 20 == 19 else line for n, line in enumerate(clean)]
        rates = []
        for lines in (clean, mixed):
            seconds, counts = best_of(3, partial(handled, "\n".join([*header, *lines, ""]).encode()))
            assert counts["received"] + counts["malformed"] == events and "cut off" not in counts, counts
            rates.append(events / seconds)
        rows.append(
            {
                "Format": name,
                "Clean, lines a second": f"{rates[0]:,.0f}",
                "5% bad": f"{rates[1]:,.0f}",
                "Against clean": at_least(rates[1] / rates[0], 0.5),
            }
        )
    print_table(f"Live over TCP, {events:,} lines", rows)


if __name__ == "__main__":
    main()
