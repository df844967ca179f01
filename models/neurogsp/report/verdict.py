"""The plain answer that opens a report on how well a model predicts."""

import math
from collections.abc import Iterator, Mapping, Sequence

from neurogsp.report.document import KeyFigure, Tone, Verdict
from neurogsp.report.doubts import LEVEL, caveat, unadjusted
from neurogsp.report.words import (
    ABSENT,
    METRIC_TITLES,
    counted,
    decimal,
    listed,
    metric_name,
    p_equals,
    p_value,
    percent,
    sentences,
)
from neurogsp.validation.results import Bound, Confound, Estimate, Metrics, Performance, Permutation

BANDS = 5
"""Posteriors are checked against outcomes in about this many bands."""
AS_WELL = 0.03
"""Of AUC."""
NO_SIGNAL = "No evidence that these features predict the diagnosis"


def performance_verdict(
    performance: Performance,
    counts: Mapping[str, int],
    permutation: Permutation | None,
    confounds: Sequence[Confound],
    doubts: Sequence[str],
    n_groups: int | None = None,
    sites_left_out: bool = False,
    differing: Sequence[str] = (),
) -> Verdict:
    """`differing` names what else the classes differ in, where there are no `confounds`."""
    metrics = performance.metrics
    name, lead = _lead(metrics)
    clear = lead is not None and lead.low > lead.chance
    better = permutation.p_value <= LEVEL if permutation else clear
    within_site = sites_left_out or bool(permutation and permutation.within_site)
    site_suffices = clear and not within_site and _site_does_as_well(metrics, confounds)
    chance = _against_chance(permutation, name, clear)
    if site_suffices:
        chance = "Not shown: the site alone does about as well, and no test within sites was run."
    tone: Tone
    if sum(map(bool, counts.values())) == 1:
        headline, tone = "With one diagnosis, only the sensitivity can be measured", "none"
        chance = "That takes subjects of a second diagnosis."
    elif better and not site_suffices:
        hedge = "" if clear else "perhaps only slightly"
        headline, tone = _better(unadjusted(confounds) or differing, doubts, hedge)
    elif site_suffices or (clear and permutation and permutation.within_site):
        headline, tone = "No evidence that these features predict more than the site does", "none"
    else:
        headline, tone = NO_SIGNAL, "none"
    points = [
        ("How well?", _how_well(performance)),
        ("How sure?", _how_sure(name, lead, sites_left_out)),
        ("Better than chance?", chance),
        (
            "How rough are the posteriors?",
            _roughness(performance, n_groups or sum(counts.values())),
        ),
    ]
    figures = [*_key_figures(metrics), *_p_figure(permutation)]
    return Verdict(headline, tone, figures, [point for point in points if point[1]], doubts)


def bound_verdict(
    bound: Bound, permutation: Permutation | None, confounded: Sequence[str], doubts: Sequence[str]
) -> Verdict:
    worst, sure = bound.worst_case, f"{100 * (1 - bound.significance):g}%"
    guaranteed = percent(worst)
    signal = permutation is not None and permutation.p_value <= LEVEL
    tone: Tone
    if worst is not None and worst > bound.chance:
        headline, tone = _better(confounded, doubts)
    elif signal:
        headline, tone = "The permutation test finds a signal that the bound cannot show", "caution"
    elif worst is None:
        headline, tone = "The bound guarantees nothing for this recipe and cohort", "none"
    else:
        headline, tone = "The bound cannot show that the model beats chance", "none"
    answer = (
        "The bound cannot say. Validate with k-fold for an estimate."
        if worst is None
        else f"With {sure} confidence, the accuracy on new subjects is at least {guaranteed}."
    )
    figures = [
        KeyFigure("Training accuracy", percent(bound.resubstitution), "not an estimate of skill"),
        KeyFigure("Penalty", decimal(bound.penalty), f"{bound.method} bound"),
        KeyFigure("Worst-case accuracy", guaranteed, f"chance is {percent(bound.chance)}"),
        *_p_figure(permutation),
    ]
    points = [
        ("How well?", answer),
        ("What of the bound?", bound.reason),
        ("Better than chance?", permutation and _against_chance(permutation, "", False)),
        ("How rough are the posteriors?", "Not known: this scheme holds no subject out."),
    ]
    return Verdict(headline, tone, figures, [(q, a) for q, a in points if a], doubts)


def _better(confounded: Sequence[str], doubts: Sequence[str], hedge: str = "") -> tuple[str, Tone]:
    headline = "These features predict the diagnosis better than chance"
    if confounded:
        return f"{headline}, {caveat(confounded)}", "caution"
    if hedge:
        return f"{headline}, but {hedge}", "caution"
    return (f"{headline}, with reservations", "caution") if doubts else (headline, "good")


def _site_does_as_well(metrics: Metrics, confounds: Sequence[Confound]) -> bool:
    site = next((c for c in confounds if list(c.variables) == ["site"] and c.associated), None)
    if not (site and site.metrics.auc and metrics.auc):
        return False
    return not site.adjusted and site.metrics.auc.value >= metrics.auc.value - AS_WELL


def _lead(metrics: Metrics) -> tuple[str, Estimate | None]:
    return ("AUC", metrics.auc) if metrics.auc else ("accuracy", metrics.accuracy)


def _key_figures(metrics: Metrics) -> Iterator[KeyFigure]:
    for name, show in (("auc", decimal), ("balanced_accuracy", percent), ("log_loss", decimal)):
        if score := getattr(metrics, name):
            detail = f"{show(score.low)} to {show(score.high)}; chance {show(score.chance)}"
            yield KeyFigure(METRIC_TITLES[name], show(score.value), detail)
        else:
            yield KeyFigure(METRIC_TITLES[name], ABSENT, "undefined here")


def _p_figure(permutation: Permutation | None) -> Iterator[KeyFigure]:
    if permutation:
        shuffles = counted(permutation.permutations, "shuffle")
        detail = f"{shuffles} within site" if permutation.within_site else shuffles
        yield KeyFigure("Permutation p", p_value(permutation.p_value), detail)


def _how_well(performance: Performance) -> str:
    accuracy = performance.metrics.accuracy
    found = [
        f"{percent(c.sensitivity.value)} of {c.name}"
        for c in performance.per_class
        if c.sensitivity
    ]
    return sentences(
        accuracy
        and f"The model gave the right diagnosis to {percent(accuracy.value)} of subjects it had "
        f"not seen; always naming the largest class gets {percent(accuracy.chance)}.",
        f"It recognised {listed(found)}." if found else None,
    )


def _how_sure(name: str, lead: Estimate | None, sites_left_out: bool) -> str:
    if lead is None:
        return ""
    if sites_left_out:
        return (
            f"Each site was scored by a model that had never seen it, for an {name} between "
            f"{decimal(lead.low)} and {decimal(lead.high)} (95% interval), where guessing scores "
            f"{decimal(lead.chance)}. That holds for these sites; see how they differ, below."
        )
    return (
        f"On new subjects from the same population, expect an {name} between "
        f"{decimal(lead.low)} and {decimal(lead.high)} (95% interval), where guessing scores "
        f"{decimal(lead.chance)}. Another scanner or clinic may do worse."
    )


def _against_chance(permutation: Permutation | None, name: str, clear: bool) -> str:
    if permutation is None:
        opening = "Yes" if clear else "Not shown"
        place = "lies above" if clear else "does not lie above"
        return f"{opening}: the {name}'s interval {place} chance. No permutation test was run."
    total, statistic = permutation.permutations, metric_name(permutation.statistic)
    as_good = round(permutation.p_value * (total + 1)) - 1
    return sentences(
        "Yes." if permutation.p_value <= LEVEL else "Not shown.",
        f"With the diagnoses shuffled{' within each site' if permutation.within_site else ''}, "
        f"{as_good or 'none'} of {counted(total, 'run')} reached the real held-out "
        f"{statistic} ({p_equals(permutation.p_value)}).",
        "That is too few runs to reach p = 0.05." if 1 / (total + 1) > LEVEL else None,
    )


def _roughness(performance: Performance, n_independent: int) -> str:
    # Half the 95% Wilson interval of a share near one half, in one band of the posteriors.
    margin = 1.96 / (2 * math.sqrt(n_independent / BANDS + 1.96**2))
    loss, error = performance.metrics.log_loss, performance.calibration_error
    return sentences(
        f"A cohort of this size can check a posterior only to about ±{decimal(margin)}, so read "
        f"0.60 as {decimal(0.6 - margin)} to {decimal(min(0.6 + margin, 1))}.",
        None
        if error is None
        else f"Here they were off by {decimal(error)} on average, partly by chance.",
        "They are not clearly more informative than the class frequencies."
        if loss and loss.high >= loss.chance
        else None,
    )
