"""A small study, and sites for it, shared by the tests of what crosses between sites and the coordinator."""

import numpy as np

from fedrobust.public.evidence import Evidence, table_shape, total_names
from fedrobust.public.study import Study

STUDY = Study.from_dict(
    {
        "title": "Heart rate by temperature",
        "outcome": "HR",
        "terms": ["Temp"],
        "person": "stay",
        "columns": {"HR": {"range": [0, 300]}, "Temp": {"range": [33, 42]}},
    }
)


def random_evidence(seed):
    """Values of both signs, from 1e-12 to 1e14."""
    random = np.random.default_rng(seed)
    shape = table_shape(STUDY)
    table = random.uniform(-1, 1, shape) * np.logspace(-12, 14, shape[1])
    return Evidence(table, random.integers(0, 10**6, len(total_names(STUDY))).astype(float))
