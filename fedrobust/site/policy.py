"""The rules that a site sets for itself. No study can change them."""

from pydantic import Field

from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.evidence import noise_can_cover, takes_noise
from fedrobust.public.settings import Settings
from fedrobust.public.study import Study

_NEIGHBOURS = 3
_SMALL_SITE = 50  # people


class Policy(Settings):
    min_people: int = Field(5, ge=1)  # a site with fewer sends nothing
    add_noise: bool = True
    min_neighbours: int | None = Field(None, ge=1)  # people near a row in each input, its own included
    neighbourhood: float = Field(0.1, gt=0, le=1)  # "near", as a share of the input's range
    require_privacy: bool = False  # refuse any study without [privacy]
    # For studies with [privacy], whose own noise takes the place of the first four rules.
    min_colluding_sites: int = Field(0, ge=0)  # that the guarantee must hold against
    epsilon_budget: float = Field(4.0, ge=0)  # for all of them together
    delta_budget: float = Field(1e-6, ge=1e-15, le=0.01)

    def check(self, study: Study) -> None:
        """Refuses a study that promises less than this site asks for."""
        if self.require_privacy and not study.privacy:
            raise Refusal(Reason.NEEDS_PRIVACY, "ask the coordinator to add [privacy] to the study")
        if study.privacy and study.privacy.colluding_sites < self.min_colluding_sites:
            raise Refusal(Reason.FEW_COLLUDING, f"ask the coordinator to raise it to {self.min_colluding_sites}")

    def adds_noise(self, study: Study) -> bool:
        return self.add_noise and takes_noise(study)

    def hides(self, study: Study) -> bool:
        """Whether noise covers all that the site sends."""
        return self.add_noise and noise_can_cover(study)

    def neighbours(self, study: Study, people: int) -> int:
        """What the rule on isolated rows asks for at a site of this many people."""
        if self.min_neighbours:
            return self.min_neighbours
        if not self.hides(study):
            return _NEIGHBOURS
        # Noise hides a lone person's outcome, but not that they are there. At a small site, most people are alone.
        return 2 if people >= _SMALL_SITE else 1


NO_PROTECTION = Policy(min_people=1, add_noise=False, min_neighbours=1)  # for comparisons with pooled data
