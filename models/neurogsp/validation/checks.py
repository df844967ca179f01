"""Refusing what a cohort cannot support, with the numbers that would work."""

from collections.abc import Sequence

import numpy as np

from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, LimitError, quoted
from neurogsp.readers.repeats import check_duplicate_rows
from neurogsp.steps.adjust import check_adjustment
from neurogsp.training import check_adjustable, check_class_count
from neurogsp.validation.schemes import (
    USUAL_FOLDS,
    AnyScheme,
    Holdout,
    KFold,
    LeaveSiteOut,
    Reshuffled,
    Rub,
    groups_per_class,
)
from neurogsp.validation.splits import group_codes, has_groups
from neurogsp.validation.trials import Trials

FEWEST_IN_TRAINING = 2
FEWEST_IN_A_CLASS = FEWEST_IN_TRAINING + 1
MOST_PREDICTIONS = 2_000_000
_ROWS_CHECKED = 30_000


def check_cohort(cohort: Cohort, positive: str | None) -> None:
    check_class_count(cohort)
    check_positive(positive, cohort.classes)
    name, size = _smallest_class(cohort)
    if size < FEWEST_IN_A_CLASS:
        raise InputError(
            f"Class {name} has {size} {_units(cohort)}, and validation needs at least "
            f"{FEWEST_IN_A_CLASS} in each class. Add some, or leave it out with `classes`."
        )
    check_no_repeats(cohort)


def check_no_repeats(cohort: Cohort) -> None:
    """The same id or the same features twice are refused, unless one group holds both rows."""
    codes = group_codes(cohort.groups, len(cohort.y))
    first_row: dict[str, int] = {}
    for row, subject in enumerate(cohort.subjects):
        if codes[first_row.setdefault(subject, row)] != codes[row]:
            raise InputError(
                f"Rows {first_row[subject] + 1} and {row + 1} have the same subject id, so one "
                "could train the model that scores the other. Remove one, or put them in one group."
            )
    check_duplicate_rows(cohort.X, cohort.subjects, codes.astype(str))


def check_positive(positive: str | None, classes: Sequence[str]) -> None:
    if positive is not None and positive not in classes:
        raise InputError(f"`positive` is {quoted([positive])}; use one of {quoted(classes)}.")


def check_trials(trials: Trials) -> None:
    cohort, scheme = trials.cohort, trials.scheme
    if isinstance(scheme, LeaveSiteOut):
        _check_sites(trials)
    for recipe in trials.recipes:
        recipe.classifier.check(len(cohort.classes))
        everyone = np.arange(len(cohort.y))
        prepare = recipe.prepare
        check_adjustment(
            cohort.context, prepare.regress_out, prepare.harmonise, everyone, everyone[:0]
        )
    _check_size(cohort, scheme, len(trials.recipes))
    if isinstance(scheme, Reshuffled):
        _check_sample(cohort, scheme)
    if isinstance(scheme, KFold):
        _check_folds(cohort, scheme)
    if isinstance(scheme, Holdout):
        _check_holdout(cohort, scheme)
    if any(recipe.prepare.harmonise or recipe.prepare.regress_out for recipe in trials.recipes):
        for repeat in range(min(scheme.repeats, 1 + _ROWS_CHECKED // len(cohort.y))):
            check_adjustable(cohort, trials.recipes, trials.draw(repeat))


def _smallest_class(cohort: Cohort) -> tuple[str, int]:
    sizes = groups_per_class(cohort)
    return quoted([cohort.classes[int(np.argmin(sizes))]]), min(sizes)


def _units(cohort: Cohort) -> str:
    return "unrelated groups" if has_groups(cohort.groups) else "subjects"


def _check_size(cohort: Cohort, scheme: AnyScheme, n_recipes: int) -> None:
    share = scheme.test_share if isinstance(scheme, Holdout) else 1
    each = len(cohort.y) * share * n_recipes
    if scheme.repeats > (most := max(1, int(MOST_PREDICTIONS / each))):
        raise LimitError(
            f"{scheme.repeats:,} repeats would make {scheme.repeats * each:,.0f} predictions, and "
            f"the limit is {MOST_PREDICTIONS:,}. Use at most {most:,} `repeats`."
        )


def _check_sample(cohort: Cohort, scheme: Reshuffled) -> None:
    n_classes = len(cohort.classes)
    fewest, most = FEWEST_IN_A_CLASS * n_classes, min(cohort.counts.values()) * n_classes
    if scheme.subjects is not None and not fewest <= scheme.subjects < most + n_classes:
        raise InputError(
            f"A sample of {scheme.subjects:,} subjects cannot be drawn equally from classes of "
            f"{', '.join(map(str, cohort.counts.values()))}. Use from {fewest} to {most:,}."
        )
    if scheme.subjects is None and not scheme.balanced:
        return
    # A sample takes whole groups, and a few large ones would fill it.
    codes, per_class = group_codes(cohort.groups, len(cohort.y)), scheme.per_class(cohort)
    taken = max(
        np.sort(np.bincount(codes[cohort.y == c]))[1 - FEWEST_IN_A_CLASS :].sum()
        for c in range(n_classes)
    )
    if per_class <= taken:
        raise InputError(
            f"A sample of {per_class} rows of each class could come from fewer than "
            f"{FEWEST_IN_A_CLASS} unrelated groups. Draw at least {(taken + 1) * n_classes} "
            "`subjects`, or use the whole cohort without `balanced`."
        )


def _check_folds(cohort: Cohort, scheme: KFold) -> None:
    name, size = _smallest_class(cohort)
    what = f"Class {name} has {size} {_units(cohort)}"
    if scheme.per_class(cohort) < size:
        size = scheme.per_class(cohort)
        what = f"A sample of {scheme.subjects} has {size} subjects of each class"
    fewest = 2 if size >= 2 * FEWEST_IN_TRAINING else size
    if not fewest <= (folds := scheme.n_splits(cohort)) <= size:
        choice = f"from {fewest} to {size}" if fewest < size else str(size)
        raise InputError(
            f"{what}, which does not suit {folds} folds: each needs one to test and "
            f"{FEWEST_IN_TRAINING} to train on. Use {choice} `folds`, or leave `folds` out."
        )


def _check_holdout(cohort: Cohort, scheme: Holdout) -> None:
    name, size = _smallest_class(cohort)
    total = len(cohort.y) if cohort.groups is None else len(np.unique(cohort.groups))
    if scheme.test_share > (most := (size - FEWEST_IN_TRAINING) / size):
        raise InputError(
            f"Class {name} has {size} {_units(cohort)}, and {FEWEST_IN_TRAINING} must be left to "
            f"train on. Use a `test_share` of at most {np.floor(100 * most) / 100:.2f}."
        )
    if round(scheme.test_share * total) < 2:
        raise InputError(
            f"A `test_share` of {scheme.test_share:.2g} holds out fewer than 2 of {total} "
            f"{_units(cohort)}. Use at least {np.ceil(150 / total + 0.01) / 100:.2f}, or k-fold."
        )


def _check_sites(trials: Trials) -> None:
    cohort, site = trials.cohort, trials.cohort.context.site
    if any(recipe.prepare.harmonise for recipe in trials.recipes):
        raise InputError(
            "ComBat cannot be used with leave-site-out: it would have to learn the left-out "
            "site's effect from the very subjects that are scored. Turn `harmonise` off, or use "
            "k-fold."
        )
    if site is None or (n_sites := trials.scheme.n_splits(cohort)) < 2:
        raise InputError(
            f"Leave-site-out needs 2 sites or more, and the cohort has "
            f"{'no site column' if site is None else n_sites}. Name the column with `site` when "
            "uploading, or use k-fold."
        )
    for split in trials.draw(0):
        left = np.bincount(cohort.y[split.train], minlength=len(cohort.classes))
        if left.min() < FEWEST_IN_TRAINING:
            raise InputError(
                f"Without site {quoted([site[split.test[0]]])}, class "
                f"{quoted([cohort.classes[left.argmin()]])} has {left.min()} subjects to train "
                f"on, and needs {FEWEST_IN_TRAINING}. Leave it out with `classes`, or use k-fold."
            )


def scheme_notes(cohort: Cohort, scheme: AnyScheme) -> list[str]:
    """What the scheme did differently for this cohort."""
    notes, site = [], cohort.context.site
    if isinstance(scheme, KFold) and scheme.folds is None and scheme.n_splits(cohort) < USUAL_FOLDS:
        notes.append(f"The smallest class allows only {scheme.n_splits(cohort)} folds.")
    if isinstance(scheme, LeaveSiteOut) and site is not None:
        if unknown := np.count_nonzero(site == ""):
            notes.append(f"{unknown} subjects have no site and were left out of every split.")
        if has_groups(cohort.groups):
            notes.append("A group with a row at the left-out site was kept out of training.")
    if isinstance(scheme, Rub) and scheme.repeats > 1:
        notes.append(f"The bounds are means over {scheme.repeats} repeats.")
    return notes
