"""A site's evidence in a differentially private study.

Neighbouring data sets differ by one person's presence, with all of their rows. The guarantee rests on these steps:

1. A row's vector depends on that row, its person's number of rows and the study, and on nothing else: there is no
   fit, threshold, tuning, fold or rule on isolated rows. Ids serve only to count a person's rows, so their numbering
   and the rows' order do not matter. The arithmetic is elementwise, so not even its rounding depends on other rows.
2. The vector is divided by the root of that number of rows and rounded towards zero, which can only shorten it. So
   the bound in `public.privacy` holds for the whole numbers themselves.
3. Products are summed exactly. The sums are rounded once, which `Layout.sensitivity` allows for.
4. Exact noise is added to the whole numbers (`public.noise`). They stay below 2⁵³ for any site of under 500 million
   people, so floating point and the masks' fixed point carry them without rounding.
5. Nothing here refuses, whatever the rows. A site without any sends noise.
"""

import numpy as np

from fedrobust.public import noise
from fedrobust.public.arrays import Floats
from fedrobust.public.evidence import Evidence
from fedrobust.public.privacy import TOTALS, Layout
from fedrobust.public.study import Study
from fedrobust.tables.rows import Rows

_STEPS = 2**20  # in a vector of length 1
_CHUNK = 2**12  # this many products of at most 2⁴⁰ add up exactly in floating point, in any order
_INSIDE = 1 - 1e-9  # covers the rounding in a vector's length


def noisy_evidence(study: Study, rows: Rows) -> Evidence:
    values = np.array(noise.add_noise(bounded_sums(study, rows), noise.share_scale(study)), dtype=float)
    return Evidence(values[: -len(TOTALS), None], values[-len(TOTALS) :])


def bounded_sums(study: Study, rows: Rows) -> list[int]:
    """The release before its noise."""
    layout = Layout(study)
    person = np.arange(len(rows)) if rows.person is None else rows.person
    sizes = np.bincount(person)
    products = np.zeros(len(layout.triangle[0]), dtype=object)  # Python's integers cannot overflow
    for start in range(0, len(rows), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        vectors = row_vectors(layout, rows.inputs[:, chunk], rows.outcome[chunk])
        whole = np.trunc(vectors * (_INSIDE * _STEPS / np.sqrt(sizes[person[chunk]])))
        products += (whole @ whole.T)[layout.triangle].astype(np.int64).astype(object)
    *gains, people_gain, rows_gain = map(int, layout.gains)
    return [
        *(product * gain // _STEPS**2 for product, gain in zip(products, gains, strict=True)),
        int(np.count_nonzero(sizes)) * people_gain,
        int(np.minimum(sizes, layout.counted_rows).sum()) * rows_gain // layout.counted_rows,
    ]


def row_vectors(layout: Layout, inputs: Floats, outcome: Floats) -> Floats:
    """A column per row. Shortening it is a weight that ignores the outcome, and so does not bias the curve."""
    basis = layout.basis
    features = basis(basis.scale(inputs).clip(0, 1)) * layout.damping[:, None]
    length = np.sqrt(sum(line * line for line in features))  # np.sum's order of addition depends on the shape
    return np.vstack([features, 2 * basis.scale_outcome(outcome).clip(-0.5, 0.5)]) / np.maximum(length, 1)
