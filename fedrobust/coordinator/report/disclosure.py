"""What the report says was disclosed, and under which protections."""

from dataclasses import dataclass

from fedrobust.coordinator.model import Model
from fedrobust.public.evidence import disclosures, noise_can_cover, takes_noise
from fedrobust.public.privacy import guarantee


@dataclass(frozen=True)
class Disclosure:
    setting: str
    released: list[str]
    protections: list[str]


def disclosure(model: Model) -> Disclosure:
    study, subjects = model.study, "people" if model.study.person else "rows"
    if not model.simulated:
        setting = "Each site sent one release and no rows."
        protections = [
            "A site answers only a study that its operator has approved, and gives each study only one answer.",
            "Each release is masked, and the masks cancel only in the sum, so the coordinator reads the sum over all "
            "sites. This fails if all of a site's masking partners side with the coordinator.",
        ]
    else:
        setting = (
            "This was a simulation: one machine read every site's rows, so nothing was hidden from whoever ran it."
        )
        protections = ["Approval and masks protect sites only in a real deployment; here they protected nobody."]
        if model.noise_added:
            protections.append(
                "A simulation draws the sites' noise from their names and data, so that it can be repeated."
            )
        if study.model.site_curves:  # the size of a release then depends on the roster
            study = study.replace(sites=dict.fromkeys(model.sites, ""))
    if study.privacy:
        scope = ["What follows holds for the results, not for the machine that made them."] if model.simulated else []
        return Disclosure(setting, disclosures(study), [*protections, *scope, *guarantee(study)])
    rules = [f"a site with too few {subjects} sends nothing"]
    if takes_noise(study):
        rules.append("a site adds noise, and gives less weight to anyone who would stand out through it")
    where = "except at small sites, " if noise_can_cover(study) else ""
    rules.append(f"{where}a row is left out if too few {subjects} lie near it in any input")
    protections += [
        f"Each site has its own policy. By default, {'; '.join(rules)}.",
        "At least one site added noise to this sum." if model.noise_added else "No site added noise to this sum.",
        "Masks and these rules are no formal guarantee of privacy. The sums, the model and this report are computed "
        "from real rows, and someone who already holds a person's data may be able to tell that it was used.",
    ]
    return Disclosure(setting, disclosures(study), protections)
