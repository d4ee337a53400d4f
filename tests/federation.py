"""A small study, and sites for it, shared by the tests of what crosses between sites and the coordinator."""

import json
import zlib
from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl
import tomli_w

from fedrobust.public.evidence import Evidence, table_shape, total_names
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study
from fedrobust.site import answer
from fedrobust.site.folder import SiteFolder
from fedrobust.site.keys import SiteKeys
from fedrobust.site.masks import seal

MARKER = "Zq7Secret"  # in every site's ids and notes
NAMES = ("east", "north", "south", "west")
STUDY = Study.from_dict(
    {
        "title": "Heart rate by temperature",
        "outcome": "HR",
        "terms": ["Temp"],
        "person": "stay",
        "columns": {"HR": {"range": [0, 300]}, "Temp": {"range": [33, 42]}, "Age": {"range": [15, 90]}},
    }
)


def random_evidence(seed):
    """Values of both signs, from 1e-12 to 1e14."""
    random = np.random.default_rng(seed)
    shape = table_shape(STUDY)
    table = random.uniform(-1, 1, shape) * np.logspace(-12, 14, shape[1])
    return Evidence(table, random.integers(0, 10**6, len(total_names(STUDY))).astype(float))


def keyed_roster(names=NAMES):
    keys = {name: SiteKeys.generate() for name in names}
    return Roster(STUDY.replace(sites={name: keys[name].public.text for name in names})), keys


def sealed_releases(roster, keys):
    return [seal(random_evidence(seed), roster, name, keys[name]) for seed, name in enumerate(roster.names)]


def ward(name, people=40):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    stay = np.repeat(np.arange(people), 10)
    temperature = random.uniform(35, 40, len(stay)).round(2)
    return pl.DataFrame(
        {
            "stay": [f"{MARKER}-{number}" for number in stay],
            "Temp": temperature,
            "Age": random.integers(20, 85, people)[stay],
            "HR": (80 + 8 * (temperature - 37) + random.normal(0, 3, len(stay))).round(1),
            "note": f"{MARKER} fell out of bed",
        }
    )


def events(site):
    return [json.loads(line) for line in (site.path / "log.jsonl").read_text().splitlines()]


class Federation:
    """Sites with folders and data, under one root."""

    def __init__(self, root, names=NAMES, accept_repeats=False):
        self.root, self.accept_repeats = root, accept_repeats
        self.sites = {name: SiteFolder.create(root / name, name) for name in names}
        self._revisions = count(1)
        for name in names:
            ward(name).write_csv(self.data(name))

    def data(self, name):
        return self.root / name / "data.csv"

    def study(self, names=None, base=STUDY, **changes):
        """A study that nobody has seen yet."""
        roster = {name: self.sites[name].keys.public.text for name in names or self.sites}
        return base.replace(sites=roster, revision=next(self._revisions), **changes)

    def file(self, study):
        path = self.root / f"{study.hash[:8]}.toml"
        path.write_text(tomli_w.dumps(study.to_dict()), encoding="utf-8")
        return path

    def approve(self, study, names=None, consents=()):
        for name in names or study.sites:
            site, data = self.sites[name], self.data(name)
            approval = answer.unseen_approval(site, study, data)
            if self.accept_repeats:
                approval = replace(approval, accepted=frozenset(entry.study.hash for entry in site.ledger.entries()))
            answer.approve(site, approval, list(consents))
        return study

    def release(self, study, name):
        return answer.answer(self.sites[name], study.hash)
