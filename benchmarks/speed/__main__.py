import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.cases import CASES, QUICK, Sizes
from benchmarks.speed.table import HEADER


def main(arguments=None):
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description="Time, peak memory and error against the truth, beside the peers."
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, each run once, to check that all runs")
    parser.add_argument("--ours", action="store_true", help="skip scikit-learn and R")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; choose from {', '.join(CASES)}")

    print(HEADER, flush=True)
    verdicts = []
    with tempfile.TemporaryDirectory(prefix="fedrobust-speed-") as scratch:
        bench = Bench(Path(scratch), repeats=1 if options.quick else 3, peers=not options.ours)
        for name in options.cases or CASES:
            title, lines = CASES[name](bench, QUICK if options.quick else Sizes())
            for number, line in enumerate(lines):
                print(line.markdown("" if number else title), flush=True)
            verdicts += [line.target.met for line in lines if line.target]
    caveat = " The targets are set for the full sizes." if options.quick else ""
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met.{caveat}")


if __name__ == "__main__":
    main()
