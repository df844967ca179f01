"""How well site and the covariates predict the diagnosis with no feature at all."""

from dataclasses import replace

import numpy as np

from neurogsp.analysis.cohort_table import cohort_table
from neurogsp.arrays import Floats, Strings, one_hot
from neurogsp.cohort import Cohort, Context
from neurogsp.recipe import Recipe
from neurogsp.steps.gsp import Gsp
from neurogsp.steps.prepare import Prepare
from neurogsp.validation.results import Confound
from neurogsp.validation.schemes import KFold, groups_per_class
from neurogsp.validation.splits import group_codes
from neurogsp.validation.trials import Trials

_LOGISTIC = Recipe(classifier=Gsp(), calibrate=False)
_MOST_VARIABLES = 20
_MOST_CATEGORIES = 100
_LEVEL = 0.05


def confounds(cohort: Cohort, prepare: Prepare | None, seed: int) -> list[Confound]:
    """Each variable alone, then all together. `prepare` says which of them a recipe removes."""
    if len(cohort.classes) < 2 or min(groups_per_class(cohort)) < 3:
        return []
    variables = _variables(cohort.context)
    removed = {*prepare.regress_out, *["site"] * prepare.harmonise} if prepare else set()
    chosen = [[name] for name in variables] + [list(variables)] * (len(variables) > 1)
    return [
        _confound(cohort, {name: variables[name] for name in names}, removed, seed)
        for names in chosen
    ]


def _variables(context: Context) -> dict[str, Floats | Strings]:
    """Those that vary, except text that is nearly an id."""
    known = dict(context.covariates)
    if context.site is not None:
        known = {"site": context.site} | known
    usable = [
        name
        for name, values in known.items()
        if 1 < len(np.unique(values)) <= (_MOST_CATEGORIES if _is_text(values) else np.inf)
    ]
    return {name: known[name] for name in usable[:_MOST_VARIABLES]}


def _confound(
    cohort: Cohort, variables: dict[str, Floats | Strings], removed: set[str], seed: int
) -> Confound:
    X = np.hstack([_columns(values) for values in variables.values()])
    plain = replace(cohort, X=X, features=tuple(map(str, range(X.shape[1]))), context=Context())
    metrics = Trials(plain, [_LOGISTIC], KFold(), seed).run()[0].held_out.metrics()
    p_value = counts = None
    if len(variables) == 1:
        described = replace(plain, context=Context(covariates=variables))
        counts = cohort_table(described).covariates[0].levels
        unrelated = np.unique(group_codes(cohort.groups, len(X)), return_index=True)[1]
        p_value = cohort_table(described.take(unrelated)).covariates[0].p_value
    predicts = metrics.auc is not None and metrics.auc.low > metrics.auc.chance
    return Confound(
        variables=list(variables),
        metrics=metrics,
        counts=counts,
        p_value=p_value,
        associated=predicts or (p_value is not None and p_value <= _LEVEL),
        adjusted=removed.issuperset(variables),
    )


def _is_text(values: Floats | Strings) -> bool:
    return values.dtype.kind == "U"


def _columns(values: Floats | Strings) -> Floats:
    """Unknown is missing, not a category: who was not asked is no property of the subject."""
    if not _is_text(values):
        return values.astype(np.float64)[:, None]
    names, codes = np.unique(values, return_inverse=True)
    return np.where((values == "")[:, None], np.nan, one_hot(codes, len(names)))
