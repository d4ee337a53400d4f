"""How far sites shift each person's inputs, where the probes and replicates would otherwise show who took part."""

import numpy as np

from fedrobust.public.basis import Basis

LEAST_BLUR, _MOST_BLUR = 0.03, 0.5  # in standard deviations of the input
WIDEST_SHIFT = 0.1  # a standard deviation, as a share of the range; more would only fill gaps in the data
_CELLS = 1.1  # over the blur: how many numbers about one input survive it
# An attack's power depends on how many numbers it reads for each person. These were set with benchmarks.audit.
_PEOPLE_PER_PROBE_ENTRY = 14
_PEOPLE_PER_FIRST_FEATURE, _FIRST_FEATURES = 100, 24  # in a small study, the fit and replicates tell enough already


def blur_for(basis: Basis, people: float) -> float:
    """The least blur that leaves no more detail than this many people can carry; 0 if they can carry all."""
    blurs = np.geomspace(LEAST_BLUR, _MOST_BLUR, 48)
    features, entries = np.zeros((2, len(basis.terms), len(blurs)))
    for i, term in enumerate(basis.terms):
        cells = np.prod([len(term.axes[j].table) for j in term.plain]) * (1 + _CELLS / blurs) ** len(term.smooth) - 1
        # A product of two of a term's features is a wave of up to twice the frequency, in each input.
        features[i], entries[i] = np.minimum(cells, term.size), np.minimum(cells, 2 ** len(term.smooth) * term.size)
    across_terms = (features.sum(axis=0) ** 2 - np.sum(features**2, axis=0)) / 2
    needed = np.maximum(
        _PEOPLE_PER_PROBE_ENTRY * (entries.sum(axis=0) + across_terms),
        _PEOPLE_PER_FIRST_FEATURE * np.minimum(features.sum(axis=0), _FIRST_FEATURES),
    )
    if needed[0] <= people or not any(term.smooth for term in basis.terms):
        return 0.0
    return float(blurs[min(np.sum(needed > people), len(blurs) - 1)])
