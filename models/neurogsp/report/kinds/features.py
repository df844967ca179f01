"""The report of a feature analysis."""

from collections.abc import Iterator

from neurogsp.analysis.results import FeatureAnalysis, FeatureStatistics
from neurogsp.report import doubts
from neurogsp.report.data import data_section
from neurogsp.report.document import (
    Block,
    Cell,
    KeyFigure,
    Picture,
    Report,
    Section,
    Table,
    Verdict,
    table,
)
from neurogsp.report.figures import features as draw
from neurogsp.report.figures.canvas import fit_side_by_side
from neurogsp.report.maps import maps_section
from neurogsp.report.methods import methods_section
from neurogsp.report.source import Source
from neurogsp.report.tripod import tripod_section
from neurogsp.report.words import counted, listed, p_value, sentences

TESTS = {
    "welch-t": "Welch's t",
    "mann-whitney": "Mann-Whitney",
    "welch-anova": "Welch's ANOVA",
    "kruskal-wallis": "Kruskal-Wallis",
}
EFFECTS = {"hedges-g": "g", "rank-biserial": "r", "eta-squared": "η²", "epsilon-squared": "ε²"}
SHOWN = 20


def build(result: FeatureAnalysis, source: Source) -> Report:
    counts = result.cohort_table.counts
    boxes = None
    if result.box_plots:
        caption = (
            "Median, quartiles, and whiskers to the last value within 1.5 interquartile ranges. "
            "Picked for being the strongest, these differences will be smaller in a new cohort."
        )
        if not fit_side_by_side(result.classes, draw.BOX_PLOT_WIDTH):
            key = listed(f"{i} is {name}" for i, name in enumerate(result.classes, 1))
            caption += f" Class {key}."
        boxes = Picture("The strongest features", caption, draw.box_plots(result.box_plots), True)
    sections = [
        Section("Features", [boxes, _features(result), sentences(*result.notes)]),
        maps_section(source, "T-score"),
        Section("Agreement of the two approaches", list(_agreement(result))),
        data_section(source, counts),
        methods_section(source, counts, result.n_features, result.seed, _methods(result)),
        tripod_section(source, counts, result.n_features, None),
    ]
    subtitle = source.subtitle(counts, result.n_features)
    return Report("Feature analysis", subtitle, _verdict(result, source), sections, source.study)


def _verdict(result: FeatureAnalysis, source: Source) -> Verdict:
    found, alpha = result.discoveries, f"{result.alpha:g}"
    confounded = list(doubts.confounded(source, result.classes))
    reservations = [
        *doubts.about_confounds(source, result.classes, (), result.shuffled_within_site),
        *doubts.about_cohort(source, result.cohort_table.counts),
    ]
    sure = [f.name for f in result.features if (f.p_max_statistic or 1) <= result.alpha]
    site_explains = "site" in confounded and not found.max_statistic
    if site_explains:
        headline = "No feature differs between the diagnoses once the site is allowed for"
    elif found.max_statistic:
        differ = counted(found.max_statistic, "feature differs", "features differ")
        headline = f"{differ} between the diagnoses after correction"
    elif found.fdr:
        headline = f"{counted(found.fdr, 'feature')} passed FDR, and none the stricter correction"
    else:
        headline = "No feature differs between the diagnoses after correction"
    any_found = bool(found.max_statistic or found.fdr) and not site_explains
    if any_found and confounded:
        headline += f", {doubts.caveat(confounded)}"
    within = " within each site" if result.shuffled_within_site else ""
    points = [
        ("Which?", f"{listed(sure, 6)}." if sure else "None stands out from what noise gives."),
        (
            "How sure?",
            f"Family-wise p-values come from {counted(result.permutations, 'shuffle')} of the "
            f"diagnoses{within}. If no feature differs, the risk of a false find is {alpha}.",
        ),
        (
            "Better than chance?",
            f"{found.uncorrected:,} of {found.tested:,} features have an uncorrected p of at most "
            f"{alpha}; chance alone would give about {found.expected_by_chance:,.0f}.",
        ),
        (
            "Can they diagnose?",
            "A difference between groups does not show that one subject can be classified. A "
            "validation job measures that.",
        ),
    ]
    figures = [
        KeyFigure("Family-wise", f"{found.max_statistic:,}", "features; the ones to report"),
        KeyFigure("False discovery rate", f"{found.fdr:,}", f"features at q = {alpha}"),
        KeyFigure("SAM, family-wise", f"{found.sam_max_statistic:,}", "features"),
        KeyFigure("Uncorrected", f"{found.uncorrected:,}", f"of {found.tested:,} tested"),
    ]
    if not any_found:
        return Verdict(headline, "none", figures, points, reservations)
    clean = found.max_statistic and not reservations
    return Verdict(headline, "good" if clean else "caution", figures, points, reservations)


def _features(result: FeatureAnalysis) -> Table:
    fields = [name for name in FeatureStatistics.model_fields if name != "t_scores"]
    sheet = Table(
        "Features",
        [*fields, *(f"t {contrast.name}" for contrast in result.contrasts)],
        [
            [
                *(getattr(f, name) for name in fields),
                *(f.t_scores[c.name] for c in result.contrasts),
            ]
            for f in result.features
        ],
    )
    header = ["Feature", "Test", "Effect", "p", "p, FDR", "p, family-wise"]
    header += ["SAM accuracy", "SAM p, family-wise"]
    pair = result.contrasts[0]
    note = sentences(
        f"Effects are Hedges' g or the rank-biserial r, positive where {pair.first} is the higher."
        if len(result.classes) == 2
        else "Effects are the share of variance (η²) or of rank variance (ε²) between diagnoses.",
        "SAM accuracy is a training score, for ranking only.",
        f"The job's file features.csv lists all {result.n_features:,} features."
        if len(result.features) < result.n_features
        else None,
    )
    return Table("Features", header, [_row(f) for f in result.features], note, SHOWN, sheet)


def _row(feature: FeatureStatistics) -> list[Cell]:
    size, measure = feature.effect_size, feature.effect_measure
    return [
        feature.name,
        TESTS[feature.test] if feature.test else "not testable",
        f"{EFFECTS[measure]}\u00a0=\u00a0{size:.2f}" if measure and size is not None else None,
        *map(p_value, (feature.p_value, feature.p_fdr, feature.p_max_statistic)),
        feature.sam_accuracy,
        p_value(feature.sam_p_max_statistic),
    ]


def _agreement(result: FeatureAnalysis) -> Iterator[Block | None]:
    found = result.discoveries
    views = (
        ("Corrected", result.agreement_corrected, found.max_statistic, found.sam_max_statistic),
        ("Uncorrected", result.agreement, found.uncorrected, found.sam),
    )
    captions = (
        f"Features with a family-wise p of at most {result.alpha:g}.",
        "Noise passes here too. SAM's published test only ranks the features against each other, "
        "so it can pass more or fewer than its corrected one.",
    )
    for (title, agreement, tests, sam), caption in zip(views, captions, strict=True):
        both = agreement.n_both
        svg = draw.overlap("Classical tests", "SAM", (tests - both, both, sam - both))
        yield Picture(title, caption, svg)
    rows = (
        [
            f.name,
            _finders(f.p_max_statistic, f.sam_p_max_statistic, result.alpha),
            _finders(f.p_value, f.sam_p, result.alpha),
        ]
        for f in result.features
    )
    found_rows = (row for row in rows if row[1:] != ["neither", "neither"])
    yield table("Found by", ["Feature", "Corrected", "Uncorrected"], found_rows, shown=10)


def _finders(parametric_p: float | None, sam_p: float | None, alpha: float) -> str:
    parametric, sam = (p is not None and p <= alpha for p in (parametric_p, sam_p))
    return (("neither", "SAM"), ("classical tests", "both"))[parametric][sam]


def _methods(result: FeatureAnalysis) -> str:
    normal, ranks = ("Welch's t-test", "the Mann-Whitney U test")
    if len(result.classes) > 2:
        normal, ranks = ("Welch's ANOVA", "the Kruskal-Wallis test")
    found = result.discoveries
    means = f"Related rows of one diagnosis were averaged, which left {result.n_units:,}. "
    return (
        f"{means if result.n_units < result.n_subjects else ''}"
        f"Each feature was compared between the diagnoses by {normal} where the Shapiro-Wilk test "
        f"did not reject normality ({found.normal:,} of {found.tested:,}), and otherwise by "
        f"{ranks}, on the subjects who had a value. Features were also ranked by Statistical "
        "Agnostic Mapping (SAM), the balanced training accuracy of a linear SVM on each alone. "
        "P-values were corrected by the Benjamini-Hochberg procedure, and family-wise by the "
        f"maximum statistic over {counted(result.permutations, 'permutation')} of the diagnoses"
        f"{' within site' if result.shuffled_within_site else ''}, at a level of {result.alpha:g}."
    )
