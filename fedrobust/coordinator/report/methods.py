"""The study in words: its inputs, and a methods paragraph for a paper."""

from importlib.metadata import version
from platform import python_version

from fedrobust.coordinator.report.findings import size
from fedrobust.coordinator.report.results import Results
from fedrobust.coordinator.report.scales import exact
from fedrobust.coordinator.report.wording import counted, listed, percent, with_unit
from fedrobust.public.evidence import eras
from fedrobust.public.losses import LOSSES
from fedrobust.public.study import Privacy, Study, Term

_LOSS_NAMES = {"huber": "Huber", "cauchy": "Cauchy", "fair": "Fair"}
_KERNEL_NAMES = {"gaussian": "Gaussian", "matern": "Matérn 5/2", "spline": "cubic spline"}
_BANDS_AND_TESTS = (
    "Pointwise and simultaneous 95% bands also allow for smoothing bias.",
    "Each term was tested given the others, by quadratic-form tests at fixed resolutions; p-values were not "
    "adjusted for the number of tests.",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("fedrobust", "flwr", "numpy", "scipy")} | {"python": python_version()}


def describe_column(study: Study, name: str) -> str:
    column = study.columns[name]
    low, high = column.ends
    parts = [f"levels {listed(column.levels)}" if column.levels else f"{exact(low)} to {with_unit(study, name, high)}"]
    if column.cyclic:
        parts.append("the two ends being the same point")
    if column.lag is not None:
        parts.append(f"the value of {column.source} when {study.time} was {_span(column.lag)} earlier")
    if column.within:
        parts.append(f"give or take {_span(column.within)}")
    return ", ".join(parts)


def describe_term(study: Study, term: Term) -> str:
    column = study.columns[term[0]]
    if len(term) > 1:
        return f"a joint function of {listed(term)}"
    if column.smooth:
        return f"a smooth{' periodic' if column.cyclic else ''} function of {term[0]}"
    return f"a straight line in {term[0]}" if column.linear else f"a constant for each level of {term[0]}"


def methods(results: Results) -> str:
    study = results.model.study
    terms = listed([describe_term(study, term) for term in study.terms])
    sentences = [
        f"We modelled {study.outcome} as {'the sum of ' if len(study.terms) > 1 else ''}{terms}, "
        f"using {size(results)} (fedrobust {version('fedrobust')}).",
    ]
    if study.privacy:
        return " ".join([*sentences, *_private_fit(study, study.privacy), *_BANDS_AND_TESTS])
    sentences += [
        "Rows with a missing value or an input outside its stated range, and rows withheld under the sites' disclosure "
        f"rules, were left out ({percent(results.share_left_out)} of rows); outcomes were clipped to their range.",
        _local_fit(study),
        *_combination(study),
        *_added_noise(results),
        *(_inference(results) if results.inference else ["Most outcomes were tied, so no inference was made."]),
    ]
    return " ".join(sentences)


def _span(amount: float | str) -> str:
    return amount if isinstance(amount, str) else exact(amount)


def _has_curves(study: Study) -> bool:
    return any(study.columns[name].smooth for name in study.inputs)


def _private_fit(study: Study, privacy: Privacy) -> list[str]:
    kernel = _KERNEL_NAMES.get(study.model.kernel, study.model.kernel)
    features = f"public Nyström features of a {kernel} kernel" if _has_curves(study) else "the inputs"
    return [
        "Rows with a missing value or an input outside its stated range were left out, and not counted; outcomes were "
        "clipped to their range.",
        f"Each site summed the products of the outcome and {features}, with each person's contribution bounded, and "
        "added a share of discrete Gaussian noise (OpenDP).",
        f"The sum was differentially private for each person, with ε = {privacy.epsilon:g} and δ = {privacy.delta:g}, "
        f"allowing for {counted(privacy.colluding_sites, 'colluding site')}.",
        "The noisy normal equations were solved by penalised generalised least squares, with the smoothing chosen by "
        "marginal likelihood.",
        "Standard errors allow for the added noise and for sampling error, taken to have the same variance everywhere"
        + (" and to be perfectly correlated within a person." if study.person else "."),
    ]


def _local_fit(study: Study) -> str:
    settings = study.model
    loss = f"the {_LOSS_NAMES.get(settings.loss, settings.loss)} loss"
    if settings.loss != "squared" and settings.threshold:
        loss += f" (threshold {with_unit(study, study.outcome, settings.threshold)})"
    elif settings.loss != "squared":
        loss += f" (threshold {LOSSES[settings.loss].efficient_threshold:g} times the site's robust residual scale)"
    if not _has_curves(study):
        return f"Each site fitted a regression with {loss}."
    kernel = _KERNEL_NAMES.get(settings.kernel, settings.kernel)
    trend = "unpenalised" if settings.free_trend else "penalised too"
    return (
        f"Each site fitted a penalised kernel regression with {loss} and a {kernel} kernel, approximated by Nyström "
        f"features on landmarks that did not depend on the data; the intercept and linear trends were {trend}."
    )


def _combination(study: Study) -> list[str]:
    settings = study.model
    if settings.aggregation == "mean":
        sentences = ["In one round, the sites' fitted functions were averaged in proportion to their numbers of rows."]
        chooser = "by each site, by cross-validation"
    else:
        weights = "all rows weighted alike" if settings.weights == "rows" else "each site weighted by its precision"
        sentences = [f"In one round, the sites' linearised estimating equations were summed, {weights}, and solved."]
        chooser = "for each term from the summed equations, by a criterion based on Mallows' Cp"
    if settings.site_intercepts:
        sentences.append("Each site had its own intercept.")
    if not _has_curves(study):
        return sentences
    values = {"penalty": settings.penalty and f"{settings.penalty:g} per row"}
    if settings.kernel in ("gaussian", "matern"):
        values["length scale"] = settings.length_scale and f"{settings.length_scale:g} times each input's range"
    sentences += [f"The {name} was fixed at {value}." for name, value in values.items() if value]
    if tuned := [name for name, value in values.items() if not value]:
        sentences.append(f"The {listed(tuned)} {'were' if len(tuned) > 1 else 'was'} chosen {chooser}.")
    if eras(study) > 1:
        sentences.append(
            f"To guard against drift, the period was cut into {eras(study)} eras, and a term's nonlinear part was "
            "dropped if it explained little and did not clearly improve forecasts of each era from the earlier ones."
        )
    return sentences


def _added_noise(results: Results) -> list[str]:
    if not results.model.noise_added:
        return []
    return [
        "To limit disclosure, each site, unless it had opted out, added random noise, capped each person's influence "
        "and, where people were few, shifted the inputs in its Gram matrix at random; the solve and the standard "
        "errors allow for the noise."
    ]


def _inference(results: Results) -> list[str]:
    study = results.model.study
    if study.shares_clock:
        source = (
            "the residual scores of consecutive stretches of time, allowing for serial correlation and for shocks "
            "shared between sites"
        )
    elif study.person:
        source = "a multiplier bootstrap of residual scores, allowing for any dependence within a person"
    else:
        source = "a multiplier bootstrap of residual scores, treating rows as independent"
    sentences = [
        f"Sampling error was estimated from {source} ({results.model.estimate.freedom:.0f} degrees of freedom).",
        *_BANDS_AND_TESTS,
    ]
    if results.agreement_p_value is not None:
        sentences.append("Agreement between sites was assessed by a Wald-type test on the curves' broad shape.")
    return sentences
