"""How much `lint` finds of faults that no rule was written for, and whether its fixes help.

`tests/analysis/measure` has the services, the changes and the right answers. Each trouble is listed with the arguments
that repeat it.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import geoevent_nb as ge
from tests.analysis.measure import manual
from tests.analysis.measure.harm import HARMFUL
from tests.analysis.measure.scenes import real_scene
from tests.analysis.measure.services import FAMILIES
from tests.analysis.measure.trials import CHANGES, SCENES, figures, trials

from .report import print_table


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[700, 701])
    parser.add_argument("--families", nargs="+", default=FAMILIES, choices=FAMILIES)
    parser.add_argument("--changes", nargs="*", default=list(CHANGES), choices=list(CHANGES))
    parser.add_argument(
        "--feeds", type=Path, nargs="+", help="recordings, in place of the ships and the random vans"
    )
    parser.add_argument("--no-manual", action="store_true", help="leave out the lessons and the guides")
    parser.add_argument(
        "--stories", type=Path, help="a file for the service and the findings of each trouble"
    )
    return parser.parse_args()


def report(found):
    rows = [
        {"Measure": name, "Count": f"{count:,}", "Of": f"{of:,}"}
        for name, (count, of) in figures(found).items()
    ]
    print_table(f"lint on {len(found):,} services", rows)
    harmful = Counter(each.change for each in found if each.outcome == HARMFUL)
    noticed = Counter(each.change for each in found if each.outcome == HARMFUL and each.is_noticed)
    if harmful:
        rows = [
            {"Change": change, "Harmful": count, "With a finding": noticed[change]}
            for change, count in harmful.items()
        ]
        print_table("By the kind of change", rows)


def troubles(found):
    """For each kind of trouble, each trial's arguments and story."""
    kinds = defaultdict(list)
    for each in found:
        again = f"--seeds {each.seed} --families {each.family} --changes {each.change}".removesuffix(" none")
        for kind, details in each.troubles.items():
            if details:
                codes = (
                    each.change
                    if kind == "missed"
                    else ", ".join(sorted({line.split(":")[0] for line in details}))
                )
                kinds[f"{kind}, {each.outcome}: {codes}"].append((again, each.story))
    return dict(sorted(kinds.items()))


def report_manual():
    alarms = {
        name: [each for each in ge.lint(service, *feeds) if each.severity in ("cannot run", "wrong results")]
        for source in (manual.lessons, manual.guides)
        for name, service, feeds in source()
    }
    alarmed = {name: findings for name, findings in alarms.items() if findings}
    print(
        f"\nOf {len(alarms)} sound services in the lessons and guides, {len(alarmed)} have a finding of wrong results."
    )
    for name, findings in alarmed.items():
        print(f"- {name}: {findings}")


def main():
    options = arguments()
    warnings.simplefilter("ignore", ge.GeoEventWarning)
    scenes = [partial(real_scene, path.name, ge.read_feed(path)) for path in options.feeds or ()] or SCENES
    found = [
        trial
        for seed in options.seeds
        for family in options.families
        for trial in trials(seed, family, options.changes, scenes)
    ]
    report(found)
    kinds = troubles(found)
    for kind, cases in kinds.items():
        print(f"- {len(cases)} × {kind}, such as {cases[0][0]}")
    if options.stories:
        stories = (
            f"## {kind}\n{again}\n{story}\n" for kind, cases in kinds.items() for again, story in cases
        )
        options.stories.write_text("\n".join(stories), encoding="utf-8")
    if not options.no_manual:
        report_manual()


if __name__ == "__main__":
    main()
