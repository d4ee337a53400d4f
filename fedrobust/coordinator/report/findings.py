"""What the results say, in plain sentences. They speak of association, never of cause."""

from math import ceil

from fedrobust.coordinator.model import Model
from fedrobust.coordinator.questions import Interval
from fedrobust.coordinator.report import wording
from fedrobust.coordinator.report.comparisons import Comparisons
from fedrobust.coordinator.report.results import SIGNIFICANT, Results, TermResults
from fedrobust.coordinator.report.wording import counted, listed, p_phrase, with_unit
from fedrobust.public.study import Study

_CROWDED = 0.6  # of the data, near one value
_UNEVEN = 0.5
_FEW_DEGREES = 5


def size(results: Results) -> str:
    model = results.model
    rows, people = counted(model.rows, "row"), counted(model.people, "person", "people")
    if errors := model.count_errors:
        rows, people = (
            _noisy_count(model.rows, errors.rows, "rows"),
            _noisy_count(model.people, errors.people, "people"),
        )
    return f"{rows}{f' from {people}' if model.study.person else ''} at {counted(len(model.sites), 'site')}"


def _noisy_count(count: int, error: float, things: str) -> str:
    return f"about {count:,} {things}" if count > 2 * error else f"at most about {count + 2 * error:,.0f} {things}"


def finding(results: Results, term: TermResults) -> list[str]:
    """The verdict, and then its details."""
    study, inputs = results.model.study, listed([*term.curve.inputs])
    inputs += " together" if len(term.curve.inputs) > 1 else ""
    if not term.varies:
        cause = f"{no_variation(study, 'it')}, once the other inputs are known."
        return [f"Nothing can be said about {inputs}.", cause]
    if term.p_value is None:
        return [f"No finding is offered for {inputs}.", f"Most values of {study.outcome} are the same."]
    clear = term.p_value < SIGNIFICANT
    verdict = (
        f"{study.outcome} is associated with" if clear else f"The data do not show that {study.outcome} varies with"
    )
    sentences = [f"{verdict} {inputs} ({p_phrase(term.p_value)})."]
    sentences += [_contrast(study, comparisons) for comparisons in term.comparisons]
    if not term.comparisons:
        sentences.append(f"Too few {wording.subjects(study)} lie near round values to quote a difference.")
    if not clear:
        sentences.append("This does not show that there is no association: anything within the bands remains possible.")
    elif (p_linear := term.p_value_linear) is not None and not any(c.cyclic for c in term.grid.columns.values()):
        shape = "There is evidence of a bend" if p_linear < SIGNIFICANT else "The data do not rule out a straight line"
        sentences.append(f"{shape} ({p_phrase(p_linear)}).")
    if term.straightened:
        sentences.append(
            "The fit leaves out bends that did not hold from one part of the period to the next, since drift over time "
            "may explain them; the bands still allow for them."
        )
    return sentences


def no_variation(study: Study, what: str) -> str:
    return f"Noise hides any variation in {what}" if study.privacy else f"The rows that were used do not vary in {what}"


def _contrast(study: Study, comparisons: Comparisons) -> str:
    parts = []
    for value in comparisons.headline:
        interval = comparisons.differences[value]
        gap = with_unit(study, study.outcome, wording.rounded(abs(interval.estimate), comparisons.precision))
        place = wording.settings(study, {comparisons.input: value})
        limits = _limits(interval, comparisons.precision)
        parts.append(f"{gap} {'higher' if interval.estimate >= 0 else 'lower'} at {place} (95% interval {limits})")
    held = f", with {wording.settings(study, comparisons.held)} throughout" if comparisons.held else ""
    against = wording.settings(study, {comparisons.input: comparisons.against})
    return f"Compared with {against}{held}, {study.outcome} is estimated to be {listed(parts)}."


def _limits(interval: Interval, precision: float) -> str:
    """Without signs, which would be double negatives after "lower"."""
    lower, upper = (wording.rounded(abs(end), precision) for end in (interval.lower, interval.upper))
    if interval.lower < 0 < interval.upper:
        return f"{lower} lower to {upper} higher"
    return f"{lower} to {upper}" if interval.lower >= 0 else f"{upper} to {lower}"


def agreement(results: Results) -> list[str]:
    """The verdict, and then what it means for the pooled curves."""
    model, p_value = results.model, results.agreement_p_value
    settings = model.study.model
    if p_value is None:
        if len(model.sites) == 1:
            reason = "There is only one site."
        elif model.study.privacy:
            reason = "With [privacy], sites do not send what the test needs."
        elif settings.aggregation == "mean":
            reason = 'With aggregation = "mean", sites do not send what the test needs.'
        else:
            reason = "Fewer than two sites have enough independent, varying data to be compared."
        return ["Whether sites agree was not tested.", reason]
    aside = ", apart from each site's own level" if settings.site_intercepts else ""
    if p_value >= SIGNIFICANT:
        return [
            f"The data do not show that the sites' curves differ{aside} ({p_phrase(p_value)}).",
            "The test compares broad shapes. It can miss a small difference, or one at a small site.",
        ]
    weight = "rows" if settings.weights == "rows" else "rows and less noise"
    remedy = (
        "Each site already has its own level, so the difference is in the shape."
        if settings.site_intercepts
        else "If sites differ mainly in their overall level, site_intercepts = true under [model] may help."
    )
    return [
        f"The sites do not share one curve{aside} ({p_phrase(p_value)}).",
        f"Each pooled curve is then a weighted average, leaning at every point towards the sites with more {weight} "
        "there. It may describe no single site, and part of its shape may come from differences between sites.",
        "The bands are for this average over these sites; they do not say what another site would find.",
        "The test does not say how large the difference is: with much data, a small one is enough.",
        remedy,
    ]


def cautions(results: Results) -> list[str]:
    """What a reader must know before trusting any number."""
    model, study = results.model, results.model.study
    notes = []
    if errors := model.count_errors:
        counts = f"of rows may be off by {ceil(2 * errors.rows):,} (two standard deviations)"
        if study.person and study.privacy:
            counts = (
                f"of people may be off by {ceil(2 * errors.people):,}, and that {counts} and takes in at most "
                f"{study.privacy.counted_rows:,} for each person"
            )
        notes.append(
            "Random noise was added for privacy, and the bands and tests allow for it. Where it prevails, curves are "
            f"drawn towards a constant. The count {counts}."
        )
    if model.tied_rows:
        cause = "A sensor may be stuck, a default may have been filled in, or the stated range may be far too wide."
        notes.append(
            f"{counted(model.tied_rows, 'row')} ({wording.percent(model.tied_rows / model.rows)}) come from sites "
            f"where most values of {study.outcome} are the same. {cause} Have each site check its data."
            if results.inference
            else f"At every site, most values of {study.outcome} are the same. {cause} The noise cannot be measured "
            "from such data, so no p-value, interval or band is given."
        )
    for term in results.terms:
        if not term.varies:
            notes.append(
                f"{no_variation(study, term.name)}, once the other inputs are known. It has no test, and its "
                "curve is not evidence of anything."
            )
    if thin := [term.name for term in results.terms if term.varies and term.curve.sparse.all()]:
        where = "show through the noise" if study.privacy else "lie"
        notes.append(f"Few {wording.subjects(study)} {where} near any one value of {listed(thin)}; read with care.")
    if crowded := [term.name for term in results.terms if _is_crowded(results, term)]:
        notes.append(
            f"Most values of {listed(crowded)} lie within about a tenth of the stated range. The curve cannot bend "
            "sharply enough there, and the bands do not allow for that. Narrow the range, or use a logarithm."
        )
    if model.weight_evenness < _UNEVEN and not model.tied_rows:
        notes.append(_uneven_weights(model))
    if model.estimate.freedom < _FEW_DEGREES:
        blocks = "separate stretches of the period have data" if study.shares_clock else wording.subjects(study)
        notes.append(f"Too few {blocks} to measure the noise well; the bands and tests are rough.")
    if model.sites_left_out:
        notes.append(f"The results do not cover every site. Left out: {listed([*model.sites_left_out], 10)}.")
    if study.model.aggregation == "mean":
        notes.append(
            'With aggregation = "mean", the curves are averages of the sites\' own curves. That is sound only for a '
            "few large sites with similar data: where one site has no data, its guess still counts. Nor is it known "
            "where the data lie, so thinly supported stretches are not marked."
        )
    return notes


def _uneven_weights(model: Model) -> str:
    causes = []
    if model.study.model.weights == "precision" and len(model.sites) > 1:
        causes.append(
            f"{model.study.outcome} may be far less noisy at some sites. A stuck sensor looks like that: have each "
            'site check its data. With weights = "rows" under [model], sites are not weighted by their noise.'
        )
    if model.noise_added:
        causes.append(f"Sites give less weight to {wording.subjects(model.study)} that would otherwise stand out.")
    return " ".join([f"In effect, {wording.percent(model.weight_evenness)} of the rows decide the result.", *causes])


def _is_crowded(results: Results, term: TermResults) -> bool:
    model, support = results.model, term.curve.support
    if support is None or len(term.curve.inputs) > 1 or term.p_value_linear is None or model.study.privacy:
        return False
    people = model.people if model.study.person else model.effective_rows
    return bool(support.max() > _CROWDED * people)


def centre(study: Study) -> str:
    """What kind of average the curves are."""
    if study.privacy:
        return (
            f"The curves are least-squares fits of the mean of {study.outcome}, and a person with many rows counts no "
            f"more than one with few. With [privacy] there is no robust loss: only the range of {study.outcome} "
            "limits what a wild reading can do."
        )
    if study.loss == "squared":
        return f"The curves are least-squares fits of the mean of {study.outcome}, which a few wild readings can move."
    return (
        f"The curves follow a robust centre of {study.outcome}, which wild readings hardly move. "
        "Where the scatter is skewed, this is not the mean: with a long upper tail it lies below the mean."
    )
