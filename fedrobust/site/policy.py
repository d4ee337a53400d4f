"""The rules that a site sets for itself. No study can change them."""

from pydantic import Field

from fedrobust.public.settings import Settings


class Policy(Settings):
    min_people: int = Field(5, ge=1)  # a site with fewer sends nothing
    min_neighbours: int = Field(3, ge=1)  # people near a row in each input, its own included
    neighbourhood: float = Field(0.1, gt=0, le=1)  # "near", as a share of the input's range
