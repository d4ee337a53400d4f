"""A curious coordinator against our own simulation: python -m benchmarks.audit [--quick] [--icu DIR] [PART...]"""

import argparse
from itertools import count, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import audit_membership, audit_outcome
from benchmarks.audit_epsilon import shown_epsilon
from benchmarks.audit_view import PROTECTIONS, protected
from benchmarks.real_data import load
from benchmarks.scenarios import additive, federate
from fedrobust.public import noise
from fedrobust.public.basis import basis_for
from fedrobust.public.blur import blur_for
from fedrobust.site.policy import NO_PROTECTION
from fedrobust.tables.rows import Rows, pool

SIZES = [[5] * 3, [10] * 3, [34, 33, 33], [100] * 3, [334, 333, 333], [15] * 20, [240, 30, 30]]  # people at each site
QUICK_SIZES = [[100] * 3]
GENERATED = {
    "one, few features": {"inputs": 1, "features": 6},
    "one": {"inputs": 1},
    "three": {"inputs": 3},
    "two joint": {"inputs": 2, "joint": True},
}


def icu_population(folder):
    study, sites = load(folder)
    rows = pool([*sites.values()])
    person = np.random.default_rng(0).permutation(rows.people)[np.unique(rows.person, return_inverse=True)[1]]
    study = study.replace(columns=study.to_dict()["columns"] | {"HR": {"range": [50, 150]}})
    return study, Rows(rows.inputs, rows.outcome.clip(50, 150), person)


def populations(icu):
    """By name: a study, the people that it may draw on, and the true curve."""
    for name, shape in GENERATED.items():
        yield name, *audit_membership.generated(people=4500, **shape), additive
    if icu:
        study, rows = icu_population(icu)
        whole = federate(study, [rows], NO_PROTECTION)
        yield "ICU", study, rows, lambda inputs: whole.predict_inputs(inputs)["fit"]


def _described(sizes):
    return {"people": sum(sizes), "sites": len(sizes), "largest": max(sizes)}


def membership(quick=False, icu=None):
    small = [("two", *audit_membership.generated(2, 1600), additive)]
    for name, study, rows, _ in small if quick else populations(icu):
        known, targets = (1000, 900) if quick else (rows.people - 2000, 4500)
        for protection in PROTECTIONS:
            setting = {"inputs": name, "protection": protection}
            setting["features"] = basis_for(protected(study, protection)[0]).size
            for sizes in QUICK_SIZES if quick else SIZES:
                alone, listed = audit_membership.membership(study, rows, sizes, protection, known, targets)
                yield setting | _described(sizes) | {"AUC": alone, "AUC with a list": listed}


def unblurred(quick=False, icu=None):
    """Membership in the smallest study whose sites do not blur their inputs."""
    for name, shape in islice(GENERATED.items(), 1 if quick else None):
        basis = basis_for(audit_membership.generated(people=1, **shape)[0])
        people = next(people for people in count(300, 150) if not blur_for(basis, people))
        study, rows = audit_membership.generated(people=2 * people + 3000, **shape)
        alone, listed = audit_membership.membership(study, rows, [people // 3] * 3, "default", 3000, 9000)
        yield {"inputs": name, "features": basis.size, "people": people, "AUC": alone, "AUC with a list": listed}


def cost(quick=False, icu=None):
    """The root mean square error at people's own inputs, and how often the 95% band holds the truth there."""
    for name, study, rows, truth in islice(populations(icu), 1, 2) if quick else populations(icu):
        points = rows.inputs[:, :: len(rows) // 1000]
        for sizes in QUICK_SIZES if quick else SIZES:
            row, sites = {"inputs": name} | _described(sizes), len(sizes)
            for protection in PROTECTIONS:
                (own, policy), true, results = protected(study, protection, sites), truth(points), []
                for seed in range(10 if quick or own.privacy else 30 if sites > 3 else 100):
                    parts = audit_membership.sites_of(rows, np.random.default_rng(seed).permutation(rows.people), sizes)
                    band = federate(own, parts, policy).predict_inputs(points)
                    results.append([(band["fit"] - true) ** 2, (band["lower"] <= true) & (true <= band["upper"])])
                squared, covered = np.mean(results, axis=(0, 2))
                row |= {protection: np.sqrt(squared), f"{protection} covers": covered}
            yield row | {"default over off, squared": (row["default"] / row["off"]) ** 2}


def outcome(quick=False, icu=None):
    for case in audit_outcome.STANDING_OUT:
        for people in [300] if quick else [60, 300, 3000]:
            for protection in PROTECTIONS:
                runs = 20 if quick else 200 if (people, protection) == (300, "default") else 50
                errors = audit_outcome.standing_out(case, people, protection, runs)
                setting = {"case": case, "people": people, "protection": protection}
                yield setting | dict(zip(("solve", "best attack", "neighbours"), errors, strict=True))


def difference(quick=False, icu=None):
    for case in audit_outcome.PAIRS:
        for people in [300] if quick else [300, 3000]:
            row = {"case": case, "people": people}
            for protection in PROTECTIONS:
                row[protection], guess = audit_outcome.difference(case, people, protection, 10 if quick else 60)
            yield row | {"guess": guess, "a default site": audit_outcome.second_answer(case, people)}


def epsilon(quick=False, icu=None):
    full = noise.share_scale
    for share in (1, 0.1) if quick else (1, 0.5, 0.1):
        with patch.object(noise, "share_scale", lambda study, share=share: share * full(study)):
            # The quick run is a test with real noise, and so must almost never be wrong.
            counting, normal = shown_epsilon(400, doubt=1e-7) if quick else shown_epsilon(4000)
        yield {"share of the noise": share, "ε shown by counting": counting, "ε shown if normal": normal}


PARTS = {part.__name__: part for part in (membership, unblurred, cost, outcome, difference, epsilon)}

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
            print(*(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row.values()), sep="\t", flush=True)
