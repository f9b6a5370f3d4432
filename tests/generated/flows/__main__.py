"""Check random functions with branches, loops and symbolic sizes, and print what goes wrong."""

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

from tests.generated.flows.libraries import LIBRARIES
from tests.generated.flows.reproducers import reduced, text
from tests.generated.flows.statements import Program
from tests.generated.flows.verdicts import ROUNDED, header, judge

PROGRAMS_IN_ONE_RUN = 500


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated.flows", description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--library", choices=LIBRARIES, default="typedtensor")
    parser.add_argument("--save", type=Path, help="a folder for one whole file of each kind")
    parser.add_argument("--jobs", type=int, help="how many processes; by default one for each core")
    options = parser.parse_args()
    library = LIBRARIES[options.library]
    seeds = range(options.first_seed, options.first_seed + options.count)
    tally, kinds, smallest = Counter(), Counter(), {}
    batches = [
        seeds[start:][:PROGRAMS_IN_ONE_RUN] for start in range(0, len(seeds), PROGRAMS_IN_ONE_RUN)
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        for findings, counts in pool.map(partial(judge_seeds, library), batches):
            tally += counts + Counter(finding.check for finding in findings)
            for finding in (finding for finding in findings if finding.check != ROUNDED):
                print(f"seed {finding.program.seed}: {finding.title}", file=sys.stderr)
                kinds[finding.title] += 1
                pair = reduced(finding), finding
                smallest[finding.title] = min(smallest.get(finding.title, pair), pair, key=length)
            print(f"{tally['programs']} programs, {kinds.total()} findings", file=sys.stderr)
    for finding in confirmed(smallest.values(), library):
        print(f"# {finding.title} ({kinds[finding.title]} programs)\n{text(finding)}")
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            name = "_".join(re.findall(r"\w+", finding.title))
            (options.save / f"{name}.py").write_text(header(library) + text(finding))
    print(", ".join(f"{number} {what}" for what, number in tally.items()))
    return bool(kinds)


def judge_seeds(library, seeds):
    return judge([Program(seed, library) for seed in seeds], library)


def length(pair):
    return len(pair[0].program.lines)


def confirmed(pairs, library):
    """Of each pair, the reduced finding if it is found again, and otherwise the original."""
    # A program has one finding of each check at most, so no name is defined twice in a group.
    by_title = sorted(pairs, key=lambda pair: pair[0].title)
    for _, group in groupby(by_title, key=lambda pair: pair[0].check):
        pairs = list(group)
        findings, _ = judge([small.program for small, _ in pairs], library)
        again = {(finding.title, finding.line): finding for finding in findings}
        yield from (again.get((whole.title, whole.line), whole) for _, whole in pairs)


if __name__ == "__main__":
    sys.exit(main())
