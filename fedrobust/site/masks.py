"""From a site's evidence to its release: fixed point, masks and a signature.

Each pair of neighbours derives one stream of random numbers, which one adds and the other subtracts. A release
alone is uniformly random, and the streams vanish only from the sum of all releases. Two different tables under the
same masks would show their difference, so a deployed site seals each study once; see the ledger.
"""

from dataclasses import replace

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fedrobust.public import fixed_point
from fedrobust.public.evidence import Evidence, table_shape, total_names
from fedrobust.public.release import Release
from fedrobust.public.roster import Roster
from fedrobust.site.keys import SiteKeys


def seal(evidence: Evidence, roster: Roster, site: str, keys: SiteKeys) -> Release:
    study = roster.study
    if (evidence.table.shape, evidence.totals.shape) != (table_shape(study), (len(total_names(study)),)):
        raise ValueError("the evidence is not of the study's shape")
    words = fixed_point.encode(np.concatenate([evidence.table.ravel(), evidence.totals, [0]]), len(roster.names))
    blank, stream = bytes(words.nbytes), bytearray(words.nbytes)
    for neighbour in roster.neighbours(site):
        key = keys.mask_key(roster.keys[neighbour], study.hash)
        # A fixed counter start is safe: each key makes one stream.
        Cipher(algorithms.AES256(key), modes.CTR(bytes(16))).encryptor().update_into(blank, stream)
        apply = fixed_point.add if site < neighbour else fixed_point.subtract
        apply(words, fixed_point.from_bytes(stream))
    table, totals = np.split(words, [evidence.table.size])
    release = Release(study.hash, site, table.tobytes(), totals.tobytes())
    return replace(release, signature=keys.sign(release.statement()))
