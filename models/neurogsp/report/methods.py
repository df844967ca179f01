"""The methods paragraph, drafted from what was run, and the record needed to run it again."""

from collections.abc import Mapping

from neurogsp.quality import Quality
from neurogsp.recipe import Recipe
from neurogsp.report.data import QUALITY_CAVEAT, exclusions_sentence
from neurogsp.report.document import Block, Section, table
from neurogsp.report.source import Source
from neurogsp.report.words import class_sizes, counted, listed, metric_name, percent, sentences
from neurogsp.steps.auto import Auto
from neurogsp.steps.base import Step
from neurogsp.steps.gsp import Gsp
from neurogsp.steps.mlp import Mlp
from neurogsp.steps.parametric import ByPValue
from neurogsp.steps.pls import Pls
from neurogsp.steps.prepare import Prepare
from neurogsp.steps.svd import Svd
from neurogsp.steps.svm import Svm
from neurogsp.steps.t_score import TScore
from neurogsp.validation.results import Permutation
from neurogsp.validation.schemes import AnyScheme, Holdout, KFold, LeaveSiteOut, Reshuffled

LIBRARY_NAMES = {"neurogsp": "NeuroGSP", "numpy": "NumPy", "scipy": "SciPy", "python": "Python"}
SELECTORS = {
    "parametric": "Welch's test, or a rank test where Shapiro-Wilk rejected normality",
    "sam": "Statistical Agnostic Mapping",
    "both": "parametric tests and Statistical Agnostic Mapping together",
}
MACHINES = {
    "cv": "chosen by cross-validation with weight decay",
    "aic": "chosen by AIC",
    "mdl": "chosen by minimum description length",
    "ppms": "pruned, split and merged while learning (a reconstruction of PPMS)",
}
REFITTED = "Every step that learns from data was fitted on the training subjects of each split."
INTERVALS = (
    "The AUC is the mean one-vs-rest AUC over pairs of subjects within a test set. The 95% "
    "intervals resample subjects"
)
HELD_OUT_INTERVALS = f"{INTERVALS}, and are widened for the dependence between splits."


def methods_section(
    source: Source,
    counts: Mapping[str, int],
    n_features: int,
    seed: int | None,
    analysis: str,
    *more: Block,
) -> Section:
    paragraph = sentences(
        _data(source, counts, n_features), analysis, _software(source.libraries, seed)
    )
    return Section(
        "Methods", [paragraph, *more, table("Provenance", ["Item", "Value"], source.provenance)]
    )


def _data(source: Source, counts: Mapping[str, int], n_features: int) -> str:
    description = source.dataset.description if source.dataset else None
    subject = "simulated subject" if source.study.simulated else "subject"
    return sentences(
        f"We analysed {counted(n_features, 'feature')} of "
        f"{counted(sum(counts.values()), subject)} ({class_sizes(counts)}).",
        description and description.quality and describe_quality(description.quality),
        description and exclusions_sentence(description),
    )


def _software(libraries: Mapping[str, str], seed: int | None) -> str:
    versions = listed(f"{LIBRARY_NAMES.get(name, name)} {v}" for name, v in libraries.items())
    return f"The analysis ran on {versions}{'' if seed is None else f', with seed {seed}'}."


def describe_quality(quality: Quality) -> str:
    checks = [
        quality.max_missing_regions is not None
        and f"subjects lacking more than {percent(quality.max_missing_regions)} of the regions",
        quality.exclude_regions and f"regions named {listed(quality.exclude_regions)}",
        quality.complete_regions_only and "regions that any subject lacked",
        quality.max_deviation and f"subjects with a value beyond {quality.max_deviation:g} SD",
        quality.svd_outliers and "subjects far from the rest after an SVD of all features",
    ]
    named = listed(check for check in checks if isinstance(check, str))
    return sentences(named and f"The rules for exclusion covered {named}.", QUALITY_CAVEAT)


def describe_recipe(recipe: Recipe) -> str:
    calibration = (
        "Its posteriors were calibrated on out-of-fold scores."
        if recipe.calibrate or recipe.classifier.calibrates_itself
        else "Its outputs were not calibrated."
    )
    return sentences(
        describe_preparation(recipe.prepare),
        recipe.select and f"Features were selected by {_step(recipe.select)}.",
        recipe.reduce and f"They were reduced by {_step(recipe.reduce)}.",
        f"The classifier was {_step(recipe.classifier)}.",
        calibration,
    )


def describe_preparation(prepare: Prepare) -> str:
    actions = [
        prepare.regress_out and f"adjusted linearly for {listed(prepare.regress_out)}",
        prepare.harmonise and "harmonised across sites with ComBat",
        "standardised" if prepare.scale else "centred",
        prepare.clip and f"clipped at {prepare.clip:g} SD",
    ]
    done = listed(action for action in actions if isinstance(action, str))
    return f"Features were {done}; a missing value took the training mean."


def _step(step: Step) -> str:
    match step:
        case TScore(k=int(k)):
            return f"pairwise T-scores, keeping the strongest {k:,}"
        case TScore():
            rule = f"|T| above {_choice(step.threshold or 4)}"
            return f"pairwise T-scores, keeping {rule} and at least {step.min_features}"
        case ByPValue():
            return f"{SELECTORS[step.model_dump()['method']]}{_settings(step) or ', keeping nine'}"
        case Svd():
            return f"singular value decomposition to {_choice(step.components)} components"
        case Pls():
            return f"partial least squares to {counted(step.components, 'component')}"
        case Auto():
            return (
                "a weighted set of generalized softmax perceptrons (NeuroGSP's auto classifier), "
                "with its settings chosen on the training subjects"
            )
        case Gsp():
            return f"a generalized softmax perceptron with {_subclasses(step)}"
        case Svm():
            return f"a linear support vector machine with balanced class weights (C = {step.C:g})"
        case Mlp():
            return (
                f"a multilayer perceptron with hidden layers of {listed(map(str, step.hidden))} "
                f"units, trained by Adam for {step.epochs} epochs with balanced class weights"
            )
    return f"{step.model_dump()['method']}{_settings(step)}"


def _settings(step: Step) -> str:
    changed = step.model_dump(exclude_defaults=True, exclude={"method"})
    pairs = ", ".join(f"{name} = {value}" for name, value in changed.items())
    return pairs and f" ({pairs})"


def _choice(setting: float | tuple[float, ...]) -> str:
    if isinstance(setting, tuple):
        return f"the best by inner cross-validation of {listed(f'{v:g}' for v in setting)}"
    return f"{setting:g}"


def _subclasses(gsp: Gsp) -> str:
    if gsp.machine in MACHINES:
        return f"up to {gsp.max_subclasses} subclasses a class, {MACHINES[gsp.machine]}"
    counts = gsp.subclasses
    return f"{listed(map(str, counts))} subclasses" if counts else "one subclass a class"


def describe_scheme(scheme: AnyScheme, n_splits: int, n_groups: int | None) -> str:
    repeats = f", repeated {scheme.repeats:,} times" if scheme.repeats > 1 else ""
    if isinstance(scheme, Reshuffled) and (scheme.balanced or scheme.subjects):
        size = f" of {scheme.subjects:,} subjects" if scheme.subjects else ""
        repeats += f", on class-balanced draws{size}"
    match scheme:
        case KFold():
            design = f"stratified {n_splits // scheme.repeats}-fold cross-validation{repeats}"
        case Holdout():
            design = f"a stratified hold-out of {percent(scheme.test_share)}{repeats}"
        case LeaveSiteOut():
            design = f"leaving out each of {n_splits} sites in turn"
        case _:
            return (
                f"The model was fitted to all subjects{repeats}, and its training accuracy "
                f"corrected by the {scheme.bound} bound at significance {scheme.significance:g}, "
                "counting every step that saw the diagnoses."
            )
    grouped = n_groups and f"Each of the {n_groups:,} families or people stayed on one side."
    return sentences(
        f"Performance was estimated by {design}.", REFITTED, grouped, HELD_OUT_INTERVALS
    )


def describe_permutation(permutation: Permutation | None) -> str:
    if permutation is None:
        return ""
    runs = counted(permutation.permutations, "permutation")
    statistic = metric_name(permutation.statistic)
    return f"The held-out {statistic} was tested with {runs}. {permutation.method}"
