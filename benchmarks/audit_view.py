"""What the audit's coordinator receives under each protection, and how it reads that."""

import contextlib

import numpy as np

from benchmarks.private_fit import with_privacy
from fedrobust import Policy
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import Refusal
from fedrobust.public.evidence import Evidence, Sums
from fedrobust.public.privacy import Layout
from fedrobust.site.disclosure import screen
from fedrobust.site.measure import measure

PROTECTIONS = ("off", "default", "ε = 1")
SITES = 3  # the fewest that masks allow


def protected(study, protection, sites=SITES):
    """The study and the sites' policy. Even with protections off, the coordinator reads only the sum."""
    if protection == "ε = 1":
        return with_privacy(study, sites), Policy()
    return study, Policy(min_people=1, min_neighbours=1) if protection == "off" else Policy()


def received(study, policy, sites):
    """The sum that is left once the masks cancel, or None if a site refuses."""
    with contextlib.suppress(Refusal):
        parts = [measure(study, screen(study, rows, policy), i.to_bytes(4)) for i, rows in enumerate(sites)]
        return Evidence(sum(part.table for part in parts), sum(part.totals for part in parts))
    return None


def equations(study, total):
    """Σ φφᵀ and Σ φy, as nearly as the sum tells them, in the scaled outcome; and the replicates, if any."""
    if study.privacy:
        layout = Layout(study)
        moments = layout.unpack(np.r_[total.table[:, 0], total.totals])[0]
        return moments[:-1, :-1] / layout.damping / layout.damping[:, None], moments[:-1, -1] / layout.damping / 2, None
    sums = Sums.from_grid(study, total)
    per_row = sums.parts["probes"][0, 0] / sums.totals["rows"]
    return sums.parts["probes"] / per_row, sums.parts["fit"][:, 0] / per_row, sums.parts["replicates"] / per_row


def unpenalised(study, total, inputs):
    """The curve with no smoothing at all, at one point."""
    basis, (gram, fit, _) = basis_for(study), equations(study, total)
    return basis.unscale_outcome(np.linalg.lstsq(gram, fit, rcond=1e-12)[0] @ basis(basis.scale(inputs)))[0]
