"""What the scripts for the two papers share."""

import argparse
import sys
from pathlib import Path

from benchmarks.scenarios import federate
from fedrobust.site.policy import NO_PROTECTION


def fit(study, sites):
    model = federate(study, sites, NO_PROTECTION)  # the papers' machines use every row, and add no noise
    if len(model.sites) < len(sites):
        print(f"{len(sites) - len(model.sites)} of {len(sites)} machines gave no fit", file=sys.stderr)
    return model


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small sizes and few repetitions")
    parser.add_argument("--out", type=Path, default=Path("paper-figures"), metavar="DIR", help="where figures go")
    return parser


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def print_table(title, columns, lines):
    """In Markdown. `lines` maps a label to a value for each column."""
    print(f"\n| {title} | {' | '.join(map(str, columns))} |\n|{' --- |' * (len(columns) + 1)}")
    for label, values in lines.items():
        print(f"| {label} | {' | '.join(f'{value:.3g}' for value in values)} |", flush=True)


def save(folder, name, svg):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
