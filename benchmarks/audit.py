"""A curious coordinator against our own simulation: python -m benchmarks.audit [--quick] [--icu DIR] [PART...]"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import audit_membership, audit_outcome
from benchmarks.audit_epsilon import shown_epsilon
from benchmarks.audit_view import PROTECTIONS, protected
from benchmarks.real_data import load
from fedrobust.public import noise
from fedrobust.public.basis import basis_for
from fedrobust.tables.rows import Rows, pool


def icu_population(folder):
    study, sites = load(folder)
    rows = pool([*sites.values()])
    person = np.random.default_rng(0).permutation(rows.people)[np.unique(rows.person, return_inverse=True)[1]]
    study = study.replace(columns=study.to_dict()["columns"] | {"HR": {"range": [50, 150]}})
    return study, Rows(rows.inputs, rows.outcome.clip(50, 150), person)


def membership(quick=False, icu=None):
    known, targets, sizes = (500, 300, [100]) if quick else (1500, 4000, [15, 30, 100, 300, 1000])
    designs = [(2, None)] if quick else [(1, 6), (1, None), (3, None)]
    populations = {
        f"{inputs} generated{', few features' * bool(features)}": audit_membership.generated(
            inputs, 3 * known, features
        )
        for inputs, features in designs
    }
    if icu:
        populations["ICU"] = icu_population(icu)
    for name, (study, rows) in populations.items():
        for protection in PROTECTIONS:
            features = basis_for(protected(study, protection)[0]).size
            for people, figures in audit_membership.membership(study, rows, sizes, protection, known, targets).items():
                setting = {"inputs": name, "protection": protection, "features": features, "people": people}
                yield setting | dict(zip(("AUC", "AUC with a list", "fit's error", "answered"), figures, strict=True))


def outcome(quick=False, icu=None):
    for case in audit_outcome.STANDING_OUT:
        for people in [300] if quick else [60, 300, 3000]:
            for protection in PROTECTIONS:
                error, guess = audit_outcome.standing_out(case, people, protection, 16 if quick else 40)
                yield {"case": case, "people": people, "protection": protection, "error": error, "neighbours": guess}


def difference(quick=False, icu=None):
    for case in audit_outcome.PAIRS:
        for people in [300] if quick else [300, 3000]:
            row = {"case": case, "people": people}
            for protection in PROTECTIONS:
                row[protection], guess = audit_outcome.difference(case, people, protection, 10 if quick else 30)
            yield row | {"guess": guess, "a default site": audit_outcome.second_answer(case, people)}


def epsilon(quick=False, icu=None):
    full = noise.share_scale
    for share in (1, 0.1) if quick else (1, 0.5, 0.1):
        with patch.object(noise, "share_scale", lambda study, share=share: share * full(study)):
            # The quick run is a test with real noise, and so must almost never be wrong.
            counting, normal = shown_epsilon(400, doubt=1e-7) if quick else shown_epsilon(4000)
        yield {"share of the noise": share, "ε shown by counting": counting, "ε shown if normal": normal}


PARTS = {part.__name__: part for part in (membership, outcome, difference, epsilon)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--icu", type=Path, metavar="DIR")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for part in options.parts or PARTS:
        print(f"\n{part}")
        for at, row in enumerate(PARTS[part](options.quick, options.icu)):
            if not at:
                print(*row, sep="\t")
            print(*(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row.values()), sep="\t", flush=True)
