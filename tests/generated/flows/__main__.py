"""Check random functions with branches, loops and symbolic sizes, and print what goes wrong."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from tests.generated.flows.libraries import LIBRARIES
from tests.generated.flows.statements import Program
from tests.generated.flows.verdicts import header, judge

PROGRAMS_IN_ONE_RUN = 500


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated.flows", description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--library", choices=LIBRARIES, default="typedtensor")
    parser.add_argument("--save", type=Path, help="a folder for one whole file of each kind")
    options = parser.parse_args()
    library = LIBRARIES[options.library]
    seeds = range(options.first_seed, options.first_seed + options.count)
    tally, kinds, shortest = Counter(), Counter(), {}
    for start in range(0, len(seeds), PROGRAMS_IN_ONE_RUN):
        programs = [Program(seed, library) for seed in seeds[start : start + PROGRAMS_IN_ONE_RUN]]
        findings, counts = judge(programs, library)
        tally += counts + Counter(finding.check for finding in findings)
        for finding in findings:
            kind, text = f"{finding.check}: {finding.kind}", finding.reproducer()
            kinds[kind] += 1
            shortest[kind] = min(shortest.get(kind, text), text, key=lambda code: code.count("\n"))
        print(f"{tally['programs']} programs, {kinds.total()} findings", file=sys.stderr)
    for kind, text in sorted(shortest.items()):
        print(f"# {kind} ({kinds[kind]} programs)\n{text}")
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"\W+", "_", kind.replace("...", "rank").replace("?", "size")).strip("_")
            (options.save / f"{name}.py").write_text(header(library) + text)
    print(", ".join(f"{number} {what}" for what, number in tally.items()))
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
