"""What the audit's coordinator receives under each protection, and how it reads that."""

import contextlib
from typing import NamedTuple

import numpy as np

from benchmarks.private_fit import with_privacy
from benchmarks.scenarios import added_up, released, with_roster
from fedrobust import Policy
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import Refusal
from fedrobust.public.evidence import Sums
from fedrobust.public.privacy import Layout
from fedrobust.site.policy import NO_PROTECTION

PROTECTIONS = ("off", "default", "ε = 1")
SITES = 3  # the fewest that masks allow


def protected(study, protection, sites=SITES):
    """The study and the sites' policy. Even with protections off, the coordinator reads only the sum."""
    if protection == "ε = 1":
        return with_privacy(study, sites), Policy()
    return with_roster(study, sites), NO_PROTECTION if protection == "off" else Policy()


def received(study, policy, sites):
    """The sum that is left once the masks cancel, or None if a site refuses."""
    with contextlib.suppress(Refusal):
        return added_up([released(study, rows, policy, i) for i, rows in enumerate(sites)])
    return None


class View(NamedTuple):
    """Σ φφᵀ and Σ φy, as nearly as the sum tells them, in the scaled outcome."""

    gram: np.ndarray
    fit: np.ndarray
    replicates: np.ndarray | None = None
    added: np.ndarray | float = 0.0  # the variance of the default noise on each feature, in rows

    @staticmethod
    def of(study, total):
        if study.privacy:
            layout = Layout(study)
            moments, damping = layout.unpack(np.r_[total.table[:, 0], total.totals])[0], layout.damping
            return View(moments[:-1, :-1] / damping / damping[:, None], moments[:-1, -1] / damping / 2)
        sums = Sums.from_grid(study, total)
        per_row = sums.parts["probes"][0, 0] / sums.totals["rows"]
        gram, fit, replicates = (sums.parts[name] / per_row for name in ("probes", "fit", "replicates"))
        added = sums.parts["added_noise"][:, 0].clip(0) * sums.totals["rows"] / sums.totals["score_squares"]
        return View(gram, fit[:, 0], replicates, added)


def features_at(study, inputs):
    basis = basis_for(study)
    return basis(basis.scale(inputs))
