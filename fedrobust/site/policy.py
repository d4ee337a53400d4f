"""The rules that a site sets for itself. No study can change them."""

from pydantic import Field

from fedrobust.public.settings import Settings


class Policy(Settings):
    min_people: int = Field(5, ge=1)  # a site with fewer sends nothing
    min_neighbours: int = Field(3, ge=1)  # people near a row in each input, its own included
    neighbourhood: float = Field(0.1, gt=0, le=1)  # "near", as a share of the input's range
    require_privacy: bool = False  # refuse any study without [privacy]
    # For all studies with [privacy] together. In those, noise takes the place of the first three rules.
    epsilon_budget: float = Field(4.0, ge=0)
    delta_budget: float = Field(1e-6, ge=1e-15, le=0.01)
