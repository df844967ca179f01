import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogsp import Context, train
from neurogsp.analysis.features import analyse_features
from neurogsp.analysis.options import FeatureOptions
from neurogsp.explain.cohort import explain_cohort
from neurogsp.explain.maps import named_maps
from neurogsp.explain.options import CohortOptions
from neurogsp.imaging.space import ImageSpace
from neurogsp.quality import PRESETS
from neurogsp.readers import Dataset, Description, read_dataset
from neurogsp.readers.dataset import Exclusion
from neurogsp.report import Study, make_report
from neurogsp.report.figures.brain import choose_levels, to_ras
from neurogsp.report.pictures import SMALLEST_BAND, merge_bands
from neurogsp.report.sheets import csv_text
from neurogsp.report.tripod import ITEMS
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.validation import compare, evaluate, validate
from neurogsp.validation.results import ReliabilityBin
from neurogsp.versions import library_versions
from tests.support.pages import Page

QUICK = {"reduce": {"method": "svd", "components": 3}, "classifier": {"method": "svm"}}
TWO = {"HC": 40, "SC": 40}


def page(*arguments, **options):
    return Page(make_report(*arguments, **options).html())


@pytest.fixture(scope="module")
def cohort():
    return replace(simulate_cohort(TWO, 20, effect=1.6), context=Context())


@pytest.fixture(scope="module")
def result(cohort):
    return validate(cohort, QUICK, permutations=39, seed=7)


def test_a_signal_is_reported_with_its_figures(cohort, result):
    report, auc = page(result, cohort), result.metrics.auc
    assert "predict the diagnosis better than chance AUC" in report.verdict
    assert f"between {auc.low:.2f} and {auc.high:.2f}" in report.verdict
    assert "none of 39 runs" in report.verdict
    assert "Site, age and sex were not given" in report.verdict
    pictures = {"ROC curves", "Confusion matrix", "Reliability", "Permutation test"}
    assert set(report.pictures) == pictures
    assert "not a certified medical device" in report.text


def test_downloads_hold_the_unrounded_result(cohort, result):
    sheets, auc = page(result, cohort).sheets, result.metrics.auc
    assert sheets["scores.csv"][1][:4] == ["AUC", repr(auc.value), repr(auc.low), repr(auc.high)]
    assert [[int(n) for n in row[1:]] for row in sheets["confusion-matrix.csv"][1:]] == (
        result.confusion_matrix
    )
    assert [row[0] for row in sheets["held-out-posteriors.csv"][1:]] == list(cohort.subjects)


def test_methods_say_what_was_run(cohort, result):
    text = page(result, cohort).text
    for phrase in (
        "20 features of 80 subjects (40 HC, 40 SC)",
        "singular value decomposition to 3 components",
        "linear support vector machine",
        "stratified 10-fold cross-validation",
        "39 permutations",
        f"NumPy {library_versions()['numpy']}",
        "with seed 7",
    ):
        assert phrase in text


def test_the_same_result_gives_the_same_file(cohort, result):
    assert make_report(result, cohort).html() == make_report(result, cohort).html()


def test_study_items_are_not_provided_until_they_are(cohort, result):
    assert {field for _, _, field in ITEMS if field} == set(Study.model_fields) - {"simulated"}
    assert "Intended use not provided" in page(result, cohort).text
    report = page(result, cohort, Study(intended_use="Triage in research", simulated=True))
    assert "Intended use Triage in research" in report.text
    assert "Simulated data" in report.verdict


def test_noise_is_not_called_a_signal():
    noise = noise_cohort({"HC": 30, "SC": 12}, 20)
    verdict = page(validate(noise, QUICK, permutations=39), noise).verdict
    assert "No evidence that these features predict" in verdict
    assert "A class is tiny (12 SC)" in verdict
    features = analyse_features(noise, FeatureOptions(permutations=99)).result
    assert "No feature differs" in page(features, noise).verdict
    explained = explain_cohort(noise, CohortOptions(recipe=QUICK)).result
    assert "explanations may be noise" in page(explained, noise).verdict


def test_a_signal_that_is_only_the_scanner_is_called_so():
    noise = noise_cohort(TWO, 20)
    site = np.where((noise.y == 1) ^ (np.arange(80) % 10 == 0), "west", "east")
    shifted = replace(noise, X=noise.X + 2 * (site == "west")[:, None], context=Context(site))
    verdict = page(validate(shifted, QUICK, permutations=39), shifted).verdict
    assert "No evidence that these features predict more than the site does" in verdict
    assert "confounded with site (scanner)" in verdict


def test_the_scanner_confound_of_a_real_table_is_pointed_out(shared_data):
    dataset = read_dataset([shared_data / "tables" / "cnp-mriqc.csv"])
    verdict = page(validate(dataset.cohort, QUICK, permutations=0), dataset).verdict
    assert "but the groups also differ in site" in verdict
    assert "82% of HC but 50% of SC are from scanner35343" in verdict


def test_a_vacuous_bound_gives_no_number_and_the_audit_its_shuffled_score():
    noise = noise_cohort({"HC": 15, "SC": 15}, 60)
    result = validate(
        noise, "sulcal-svm", scheme={"method": "rub"}, permutations=0, audit=["sulcal-svm"]
    )
    report = page(result, noise)
    assert "The bound guarantees nothing" in report.verdict
    assert "Worst-case accuracy \u2013" in report.verdict
    assert f"{result.audit[0].shuffled.value:.0%} with the diagnoses shuffled" in report.verdict
    assert "Protocol sulcal-svm" in report.pictures


def test_exclusions_are_listed_with_reasons(cohort, result):
    description = Description(
        excluded_subjects=[Exclusion(name=f"gone-{i}", reason="beyond 6 SD") for i in range(40)],
        excluded_features=[Exclusion(name="insula", reason="a named region")],
        quality=PRESETS["sulcal"],
    )
    report = page(result, Dataset(cohort, description))
    assert "40 of 120 subjects were excluded" in report.verdict
    assert "It never saw the diagnoses" in report.text
    assert "insula a named region" in report.text
    assert report.sheets["excluded-subjects.csv"][-1] == ["gone-39", "beyond 6 SD"]


@pytest.mark.parametrize(
    "analyse",
    [
        lambda c: validate(c, QUICK, scheme={"method": "holdout", "repeats": 5}, permutations=9),
        lambda c: validate(c, QUICK, scheme={"method": "leave-site-out"}, permutations=0),
        lambda c: compare(
            c, {"=a <i>": QUICK, "_b": "sulcal-svm"}, sweep={"over": "components", "values": [1, 2]}
        ),
        lambda c: compare(c, [QUICK, "sulcal-svm"], scheme={"method": "rub"}),
        lambda c: evaluate(train(c, QUICK), replace(c, subjects=c.subjects[::-1]), permutations=9),
        lambda c: analyse_features(c, FeatureOptions(permutations=19)).result,
        lambda c: explain_cohort(c, CohortOptions(recipe=QUICK)).result,
        lambda c: train(c, QUICK),
    ],
    ids=["holdout", "sites", "sweep", "bounds", "evaluation", "features", "explanation", "card"],
)
def test_names_stay_text_and_nothing_is_fetched(analyse):
    plain = simulate_cohort({"A": 14, "B": 12, "C": 12}, 4, effect=2)
    X = plain.X.copy()
    X[0, 0], X[:, 3] = np.nan, 1.0
    odd = replace(
        plain,
        X=X,
        classes=("<script>x</script>", "=$a^$", "_精神\x07"),
        features=("=1+1", "</table><i>", "@{{ 7*7 }}", "-" + "long" * 40),
        subjects=tuple(f"+{name}" for name in plain.subjects),
        context=Context(np.where(plain.context.site == "north", '"><i>', "=b")),
    )
    report = page(analyse(odd), odd, Study(title="<i>", funding="=cmd"))
    assert not {"script", "i", "iframe"} & {tag for tag, _ in report.tags}
    assert "<script>x</script>" in report.text
    links = [attrs[name] for _, attrs in report.tags for name in ("href", "src") if name in attrs]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert all(report.pictures.values())  # each is well-formed XML
    for cell in (cell for sheet in report.sheets.values() for row in sheet for cell in row):
        if cell.startswith(("=", "+", "-", "@")):
            float(cell)


def test_slices_put_the_left_on_the_left_and_pass_through_the_peak():
    volume = np.zeros((5, 6, 30))
    volume[4, 1, 2] = 9
    radiological = np.diag([-2.0, 2, 2, 1])
    turned, affine = to_ras(volume, radiological)
    assert turned[0, 1, 2] == 9
    np.testing.assert_allclose(affine @ [0, 1, 2, 1], radiological @ [4, 1, 2, 1])
    assert 2 in choose_levels(turned)


def test_an_image_dataset_gets_slices():
    space = ImageSpace(np.diag([3.0, 3, 3, 1]), np.ones((3, 4, 2), bool), ("dmn",))
    voxels = replace(noise_cohort({"HC": 8, "SC": 8}, 24), features=space.feature_names())
    result, table = analyse_features(voxels, FeatureOptions(permutations=19))
    files = named_maps(space, "t-scores", table.t_scores)
    texts = page(result, Dataset(voxels, space=space), files=files).pictures["SC against HC, dmn"]
    assert {"L", "R", "T-score", "z = 0 mm", "z = 3 mm"} <= set(texts)


@given(st.lists(st.tuples(st.integers(1, 30), st.floats(0, 1)), min_size=1, max_size=10))
def test_merged_bands_keep_every_subject_and_case(sizes_and_shares):
    bands = [
        ReliabilityBin(predicted=i / 10, observed=share, subjects=size)
        for i, (size, share) in enumerate(sizes_and_shares)
    ]
    merged = merge_bands(bands)
    assert len(merged) == 1 or min(band.subjects for band in merged) >= SMALLEST_BAND
    assert sum(b.subjects for b in merged) == sum(b.subjects for b in bands)
    cases = sum(b.subjects * b.observed for b in bands)
    assert sum(b.subjects * b.observed for b in merged) == pytest.approx(cases)


def test_formulas_are_made_text_and_numbers_are_not():
    text = csv_text(["=a", "b"], [[" @x", -1.5], ['say "hi",\nthen', None], ["\t+1", "a-b"]])
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=a", "b"],
        ["' @x", "-1.5"],
        ['say "hi",\nthen', ""],
        ["'\t+1", "a-b"],
    ]


def test_an_evaluation_may_lack_classes():
    model = train(simulate_cohort(n_features=20, effect=2))
    new = simulate_cohort(n_features=20, effect=2, seed=1)
    two = page(evaluate(model, new.narrow(["HC", "SC"]), permutations=0), new).verdict
    assert "better than chance" in two
    assert "undefined" not in two
    patients = new.take(new.y == 2)
    patients = replace(patients, y=0 * patients.y, classes=new.classes[2:])
    assert "only the sensitivity" in page(evaluate(model, patients), patients).verdict


def test_a_scanner_that_coincides_with_the_diagnosis_is_no_signal():
    noise = noise_cohort(TWO, 20)
    cohort = replace(noise, X=noise.X + noise.y[:, None], context=Context(noise.y.astype(str)))
    for result in (validate(cohort, QUICK), train(cohort, QUICK)):
        assert "No evidence that these features predict more than the site" in (
            page(result, cohort).verdict
        )


def test_leave_site_out_says_that_the_sites_were_unseen():
    cohort = simulate_cohort(TWO, 20, effect=1.6)
    result = validate(cohort, QUICK, scheme={"method": "leave-site-out"}, permutations=0)
    assert "a model that had never seen it" in page(result, cohort).verdict
