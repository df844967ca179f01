"""Roles, joins, repeats, quality control and new subjects, on tables and BrainVISA files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from neurogsp.errors import InputError
from neurogsp.quality import PRESETS, Quality, check_quality
from neurogsp.readers import ReadOptions, combine, read_dataset, read_subjects
from neurogsp.readers.subjects import SubjectReader
from tests.support.files import BRAINVISA_MEASURES, morphometry_file, written

FEATURES = ["a", "b", "c"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(24, 3)).round(5), columns=FEATURES)
    table.insert(0, "subject_id", [f"{i:03}" for i in range(24)])
    table.insert(1, "diagnosis", ["HC", "BI", "SC"] * 8)
    return table


@pytest.fixture
def save(tmp_path):
    def save(**tables):
        return [written(tmp_path / f"{n}.csv", t.to_csv(index=False)) for n, t in tables.items()]

    return save


@pytest.fixture
def read(save):
    return lambda table, **options: read_dataset(save(cohort=table), ReadOptions(**options))


def names(exclusions):
    return [exclusion.name for exclusion in exclusions]


def test_what_gives_the_label_away_is_no_feature(frame, read):
    frame.insert(0, "no", range(1, 25))
    frame["code"] = frame.diagnosis.map({"HC": 0, "BI": 1, "SC": 2})
    frame["is_sc"] = 1 * (frame.diagnosis == "SC")
    frame["subtype"] = frame.code + 3 * (frame.index % 2) * frame.is_sc
    frame["onset"] = frame.a.where(frame.diagnosis != "HC") + 20
    frame = frame.assign(group=frame.code, scan_id=frame.index * 7, Age=30, remark="fine")
    dataset = read(frame)
    assert dataset.cohort.features == ("a", "b", "c")
    ignored = ["no", "code", "is_sc", "subtype", "onset", "group", "scan_id", "remark"]
    assert names(dataset.description.ignored_columns) == ignored
    assert dataset.description.roles["Age"] == "covariate"
    assert read(frame, features=["a", "onset", "age"]).cohort.features == ("a", "onset", "Age")


def test_named_roles_and_numeric_labels(frame, read):
    frame = frame.rename(columns={"subject_id": "code"}).drop(columns="diagnosis")
    frame = frame.assign(status=[2.0, 1.0, 9.0] * 8, lab=[1, 2] * 12, kin=frame.index // 2)
    dataset = read(
        frame,
        subject="code",
        label="STATUS",
        site="lab",
        keep_together="kin",
        covariates="a",
        ignore="b*",
        classes={"2": "HC", "1": "SC", "9": None},
    )
    cohort = dataset.cohort
    assert (cohort.classes, cohort.features) == (("HC", "SC"), ("c",))
    assert cohort.subjects[:3] == ("000", "001", "003")
    assert cohort.context.site[:3].tolist() == ["1", "2", "2"]
    assert cohort.groups[0] == cohort.groups[1] != cohort.groups[2]
    assert len(dataset.description.excluded_subjects) == 8


@pytest.mark.parametrize("role", ["subject", "label", "site", "covariates", "features", "ignore"])
def test_a_misspelt_column_is_refused(frame, read, role):
    with pytest.raises(InputError, match=f"`{role}` names 'typo'"):
        read(frame, **{role: "typo"})


def test_nothing_is_dropped_silently(frame, read):
    frame.loc[1, "diagnosis"] = None
    frame.loc[2, FEATURES] = np.nan
    description = read(frame.assign(empty=np.nan)).description
    assert names(description.excluded_subjects) == ["001", "002"]
    assert names(description.excluded_features) == ["empty"]


def test_repeated_ids_are_refused_or_kept_together(frame, read):
    frame.loc[3, "subject_id"] = "000"
    with pytest.raises(InputError, match=r"line 5 repeats the subject id '000' of .*line 2"):
        read(frame)
    cohort = read(frame, keep_together="subject_id").cohort
    assert cohort.subjects[3] == "000#2"
    assert cohort.groups[0] == cohort.groups[3]
    assert len(set(cohort.groups)) == 23


def test_a_copied_row_is_refused_but_equal_coarse_scores_are_not(frame, read):
    frame.loc[5, FEATURES] = frame.loc[0, FEATURES]
    with pytest.raises(InputError, match="'000' and '005' are duplicate rows"):
        read(frame)
    dataset = read(frame.round())
    assert len(dataset.cohort.y) == 24
    assert "same features" in dataset.description.notes[0]


def test_files_join_on_the_id_and_report_the_unmatched(frame, save):
    people = frame[["subject_id", "diagnosis"]].assign(dose=frame.a + 1)[1:]
    people["subject_id"] = "sub-" + people.subject_id
    left = frame[["subject_id", "a", "b"]][::-1].astype({"subject_id": int})
    right = frame[["subject_id", "b", "c"]][:-1]
    dataset = read_dataset(save(left=left, participants=people, right=right))
    assert_array_equal(dataset.cohort.X, frame[FEATURES][1:-1])
    assert dataset.cohort.subjects[0] == "sub-001"
    assert names(dataset.description.unmatched_subjects) == ["sub-023", "0"]
    assert names(dataset.description.ignored_columns) == ["dose"]
    with pytest.raises(InputError, match="'b' differs between"):
        read_dataset(save(left=left, participants=people, right=right.assign(b=1.5)))
    with pytest.raises(InputError, match="no id column"):
        read_dataset(save(participants=people, bare=frame[FEATURES][1:]))


def test_files_with_the_same_columns_are_stacked(frame, save):
    files = save(north=frame[:10], south=frame[10:].iloc[:, ::-1])
    assert_array_equal(read_dataset(files).cohort.X, frame[FEATURES])
    with pytest.raises(InputError, match="repeats the subject id"):
        read_dataset(save(north=frame[:10], south=frame[9:]))


def test_datasets_combine_by_name(frame, read):
    frame["family"] = frame.index % 12
    old = read(frame[:12].assign(age=30))
    new = read(frame[12:].iloc[:, ::-1].assign(diagnosis="sc", site="south"))
    cohort = combine([old, new]).cohort
    assert_array_equal(cohort.X, frame[FEATURES])
    assert cohort.counts == {"BI": 4, "HC": 4, "SC": 16}
    assert_array_equal(cohort.groups[:12], cohort.groups[12:])
    assert_array_equal(cohort.context.covariates["age"], [30] * 12 + [np.nan] * 12)
    with pytest.raises(InputError, match="more than one of the datasets"):
        combine([old, old])
    with pytest.raises(InputError, match="duplicate rows"):
        combine([old, read(frame[:12].drop(columns=["subject_id", "family"]))])
    with pytest.raises(InputError, match="Dataset 2 lacks the features 'c'"):
        combine([old, read(frame[12:].drop(columns="c"))])


def test_new_subjects_are_matched_by_name(frame, read, save):
    frame = frame.assign(site=["North", "South"] * 12, age=30.5, sex="F", remark="fine")
    reader = SubjectReader(read(frame).schema, FEATURES, True, ["age", "sex"])
    new = frame[:2].assign(site="north", sex="f", b=[np.nan, 1.5])
    subjects = read_subjects(save(new=new.iloc[:, ::-1].rename(columns=str.upper)), reader)
    assert_array_equal(subjects.X, new[FEATURES])
    assert (subjects.ids, subjects.imputed) == (["000", "001"], [["b"], ()])
    assert subjects.context.site.tolist() == ["North", "North"]
    assert {k: v[0] for k, v in subjects.context.covariates.items()} == {"age": 30.5, "sex": "F"}
    for faulty, message in [
        (new.rename(columns={"a": "z"}), "Missing: 'a'.*Never seen in training: 'z'"),
        (new.assign(A=1.5), "Repeated: 'A'"),
        (new.assign(c="high"), "line 2, column 'c' is not a finite number"),
        (new.assign(a="", b="", c=""), "line 2 has no value for any feature"),
        (new.drop(columns="site"), "'000' has no `site`"),
        (new.drop(columns="age"), "'000' has no covariate 'age'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_subjects(save(new=faulty), reader)


def test_no_new_subject_is_lost_in_a_join(frame, read, save):
    reader = SubjectReader(read(frame).schema, FEATURES)
    measures = frame.drop(columns="diagnosis")[:2]
    people = frame[["subject_id", "diagnosis"]]
    assert read_subjects(save(people=people, new=measures), reader).ids == ["000", "001"]
    with pytest.raises(InputError, match="000 is not in"):
        read_subjects(save(people=people[1:], new=measures), reader)


def test_brainvisa_forms_give_one_dataset(tmp_path):
    sulci, subjects = ["A.b._left", "A.b._right", "C._left"], ["007", "s_2", "s_3"]
    values = np.random.default_rng(0).uniform(5, 50, (3, 3, 10))
    values[0, 1] = np.nan
    labels = written(tmp_path / "dx.tsv", "id\tdx\n007\tHC\ns_2\tSC\ns_3\tSC\n")

    def group_file(name, table):
        table.insert(0, "subject", subjects)
        return written(tmp_path / f"{name}.csv", table.to_csv(sep=";", index=False, na_rep="X"))

    forms = [
        [
            morphometry_file(tmp_path / str(old), s, sulci, values[i], old)
            for i, s in enumerate(subjects)
        ]
        for old in (False, True)
    ]
    forms.append(
        [
            group_file(m, pd.DataFrame(values[..., k], columns=sulci))
            for k, m in enumerate(BRAINVISA_MEASURES)
        ]
    )
    by_sulcus = []
    for k, sulcus in enumerate(sulci):
        names = pd.DataFrame([sulcus.split("_")] * 3, columns=["label", "side"])
        by_sulcus.append(
            group_file(sulcus, names.join(pd.DataFrame(values[:, k], columns=BRAINVISA_MEASURES)))
        )
    for files in [*forms, by_sulcus]:
        dataset = read_dataset([*files, labels])
        assert dataset.cohort.features[2] == "A.b._left:meandepth_talairach"
        assert_array_equal(dataset.cohort.X, values[..., [6, 2, 4]].reshape(3, 9))

    new = read_subjects(forms[1][:1], SubjectReader(dataset.schema, dataset.cohort.features))
    assert_array_equal(new.X, dataset.cohort.X[:1])
    opening = read_dataset([*forms[0], labels], ReadOptions(measures="opening"))
    assert_array_equal(opening.cohort.X, values[..., 9])


def test_the_papers_checks_run_in_the_papers_order():
    regions = ["INSULA_left", *(f"S{k}_left" for k in range(122))]
    features = [f"{region}_{measure}" for region in regions for measure in ("length", "maxdepth")]
    X = np.random.default_rng(0).normal(size=(100, 246))
    X[0, 2:40:2] = np.nan  # 19 regions: the subject goes, and its regions stay
    X[1, 100:136:2] = np.nan  # 18 regions: the subject stays, and its regions go
    X[2, 0] = X[3, 200] = 1000  # only the second is in a region that stays
    found = check_quality(X, features, PRESETS["sulcal"])
    assert sorted(found.subjects) == [0, 3]
    assert sorted(found.features) == [0, 1, *range(100, 136)]
    assert not check_quality(X, features, Quality()).subjects


def test_the_svd_flags_an_outlier_and_spares_noise_and_a_small_class():
    rng = np.random.default_rng(0)
    for shape in [(30, 2000), (60, 2000), (300, 20)]:
        X = rng.normal(size=shape)
        X[: len(X) // 6, : shape[1] // 10] += 2
        assert not check_quality(X, [], PRESETS["fmri"]).subjects
        X[-1] *= 5
        assert list(check_quality(X, [], PRESETS["fmri"]).subjects) == [len(X) - 1]


def test_quality_control_does_not_depend_on_the_labels(frame, read):
    frame.loc[4, "a"] = 50
    shuffled = frame.assign(diagnosis=np.random.default_rng(0).permutation(frame.diagnosis))
    for table in (frame, shuffled):
        excluded = read(table, quality={"max_deviation": 4}).description.excluded_subjects
        assert names(excluded) == ["004"]


def test_real_tables_load_as_pandas_reads_them(shared_data):
    for path in (shared_data / "tables").glob("*.csv"):
        expected = pd.read_csv(path)
        others = ["subject_id", "diagnosis", "site", "age", "sex"]
        assert_array_equal(
            read_dataset([path]).cohort.X, expected.drop(columns=others, errors="ignore")
        )


def test_each_real_file_alone_loads_or_is_refused_for_what_it_lacks(shared_data):
    reasons = {
        "phenotypes.csv": "No column is a feature",
        "sulci_123.txt": "not a table",
        "LICENSE": "cells and the header",
    }
    for path in (shared_data / "formats").glob("*/*"):
        if path.name == "cov.csv":
            ignored = read_dataset([path]).description.ignored_columns
            assert names(ignored) == ["SDx", "AO", "DURILL"]
            continue
        with pytest.raises(InputError, match=reasons.get(path.name, "diagnos")):
            read_dataset([path])


@pytest.mark.parametrize("name", ["RID", "Nr", "Case", "participant_number", "X", "Lfd"])
def test_a_numeric_id_under_any_name_is_no_feature(frame, read, name):
    table = frame.rename(columns={"subject_id": name}).assign(**{name: frame.index * 7 + 100})
    assert read(table).cohort.features == ("a", "b", "c")


def test_a_first_column_of_counts_among_others_is_a_feature(frame, read):
    counts = (frame[FEATURES] * 1e5).abs().astype(int).assign(diagnosis=frame.diagnosis)
    assert read(counts).cohort.features == ("a", "b", "c")


def test_a_dose_that_no_control_takes_is_no_feature(frame, read):
    frame["dose"] = (frame.a + 9).where(frame.diagnosis != "HC", 0)
    frame["rare_lesion"] = (frame.a + 9).where(frame.index.isin([1, 2]), 0)
    assert read(frame).cohort.features == ("a", "b", "c", "rare_lesion")


@pytest.mark.parametrize("form", ["sub-{}_ses-{}", "P{}_V{}", "{}.visit{}_T1w"])
def test_sessions_of_a_person_stay_together(frame, read, form):
    frame["subject_id"] = [form.format(i % 12, i // 12) for i in range(24)]
    whole, first, second = read(frame), read(frame[:12]), read(frame[12:])
    assert first.cohort.groups is None
    for dataset in (whole, combine([first, second])):
        assert len(set(dataset.cohort.groups)) == 12
        assert_array_equal(dataset.cohort.groups[:12], dataset.cohort.groups[12:])
        assert "12 rows are further sessions" in dataset.description.notes[0]


def test_ids_that_only_look_like_sessions_are_people(frame, read):
    assert read(frame.assign(subject_id=[f"HC_v{i}" for i in range(24)])).cohort.groups is None


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        (["Mean HC", "Mean SC"], 22),
        (["Mean", "SD", "Min", "Max"], 20),
        (["Max", "SD-12"], 24),
        (["SD-A12", "SD 13"], 24),
        (["Mean HC (n=8)"], 23),
    ],
)
def test_rows_of_statistics_are_no_subjects(frame, read, last, kept):
    frame.loc[24 - len(last) :, "subject_id"] = last
    assert len(read(frame).cohort.y) == kept


def test_sites_files_that_differ_in_a_column_are_told_which(frame, save):
    with pytest.raises(InputError, match="only one of them has 'notes'"):
        read_dataset(save(north=frame[:12], south=frame[12:].assign(notes="x")))


def test_sex_in_two_spellings_and_age_as_text(frame, read):
    dataset = read(frame.assign(sex=["F", "female", "M"] * 8, age=[f"{i}Y" for i in range(24)]))
    assert set(dataset.cohort.context.covariates["sex"]) == {"F", "M"}
    assert "'age' is text, so it was read as 24 categories" in dataset.description.notes[0]


def test_a_code_for_no_value_is_noted_and_a_huge_one_refused(frame, read):
    frame.loc[3, "b"] = -999
    frame["c"] = (frame.c * 400).round().clip(upper=999).where(frame.index > 0, 999)
    (note,) = read(frame).description.notes
    assert note.startswith("'b' has a value such as -999")
    frame.loc[3, "b"] = -1.797e308
    with pytest.raises(InputError, match="'b' has a value beyond"):
        read(frame)
