import csv
import io
import json
import re
from pathlib import Path

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner

from neurogsp.report.sheets import csv_text
from neurogsp.simulate import simulate_cohort
from neurogsp_service.cli import SECTIONS, main
from tests.support.pages import Page
from tests.support.server import ok

QUICK = '{"reduce": {"method": "svd", "components": 3}, "classifier": {"method": "svm"}}'


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Runs a command in a folder that holds cohort.csv, other.csv and new.csv."""
    monkeypatch.chdir(tmp_path)
    for seed, (name, size) in enumerate([("cohort", 20), ("other", 10), ("new", 1)]):
        cohort = simulate_cohort({"1": size, "2": size}, 6, effect=2.5, seed=seed)
        rows = (
            [f"{name}\x1b[31m-{i}", cohort.classes[label], *values]
            for i, (label, values) in enumerate(zip(cohort.y, cohort.X.tolist(), strict=True))
        )
        text = csv_text(["subject_id", "outcome", *cohort.features], rows)
        Path(f"{name}.csv").write_bytes(text.encode())
    runner = CliRunner(env={"NEUROGSP_URL": server.url, "NEUROGSP_API_KEY": server.key})

    def invoke(line, *more, code=0, **options):
        result = runner.invoke(main, [*line.split(), *more], catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return invoke


READ = "--label outcome --rename 1=HC,2=SC"


def test_every_listed_command_has_help():
    for name in (name for section in SECTIONS.values() for name in section):
        assert f"Usage: main {name}" in CliRunner().invoke(main, [name, "--help"]).output


def test_from_a_file_to_an_opened_report(run, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda url: opened.append(url) or True)
    result = run(f"validate cohort.csv {READ} --folds 4 --permutations 19 --open --recipe", QUICK)
    assert "40 subjects (20 HC, 20 SC), 6 features" in result.stderr
    assert re.search(r"Permutation test: p = 0\.\d+ \(19 shuffles\)", result.stdout)
    (saved,) = Path().glob("validation-*.html")
    assert opened == [saved.resolve().as_uri()]
    report = Page(saved.read_text())
    assert "cohort.csv · 40 subjects" in report.verdict
    assert "stratified 4-fold" in report.text


def test_the_life_of_a_model(run):
    assert "version 1 is in production" in run(f"train cohort.csv {READ} --name cli").stdout
    second = json.loads(run(f"train cohort.csv {READ} --name cli --json --recipe", QUICK).stdout)
    assert second["result"]["version"] == 2
    assert "production = 2" in run("models promote cli 2").stdout
    answer = json.loads(run("predict cli new.csv --json --prevalence HC=0.9,SC=0.1").stdout)
    assert (answer["version"], answer["prevalence"]) == (2, {"HC": 0.9, "SC": 0.1})
    assert "production = 1" in run("models rollback cli").stdout
    assert [c["action"] for c in json.loads(run("models history cli --json").stdout)][
        -1
    ] == "rollback"
    assert "Trained on 20 HC, 20 SC" in run("models show cli").stdout
    assert "cli" in run("models").stdout.split()

    rows = list(csv.DictReader(io.StringIO(run("predict cli new.csv --csv -").stdout)))
    table = run("predict cli new.csv", color=True).stdout
    assert f"{float(rows[0]['p_SC']):.3f}" in table
    assert "\x1b[31m" not in table
    assert "(posterior)" in run("explain cli new.csv --top 2").stdout
    run("models export cli")
    features = pd.read_csv("new.csv").iloc[:, 2:]
    exported = joblib.load("cli-1.joblib").predict_proba(features)
    assert exported[0, 1] == pytest.approx(float(rows[0]["p_SC"]))

    run(f"evaluate cli other.csv {READ} --permutations 9 --report scored.html")
    assert "Evaluation of cli version 1" in Page(Path("scored.html").read_text()).verdict
    run("models describe cli --study", '{"intended_use": "Teaching"}')
    run("models describe cli --study", '{"funding": "None at all"}')
    card = Page(run("report --model cli -o -").stdout).text
    assert "Intended use Teaching" in card
    assert "Funding None at all" in card

    run("models delete cli", input="n\n", code=1)
    run("models delete cli --version 2 --yes")
    assert "Model card of cli version 2" in run(f"report {second['id']} -o -").stdout
    run("models delete cli", input="y\n")
    assert "There is no model 'cli'" in run("models show cli", code=1).stderr


def test_jobs_on_a_stored_dataset(run):
    dataset = run(f"datasets upload cohort.csv {READ}").stdout.strip()
    assert "outcome (label)" in run(f"datasets show {dataset}").stdout
    assert dataset in run("datasets").stdout
    job = run(f"features --dataset {dataset} --permutations 99 --no-wait").stdout.strip()
    assert "region_001" in run(f"jobs wait {job}").stdout.splitlines()[1]
    assert [j["id"] for j in json.loads(run(f"jobs --dataset {dataset} --json").stdout)] == [job]
    assert "The strongest features" in Page(run("report -o -").stdout).pictures
    run(f"jobs download {job} -o saved")
    assert {path.name for path in Path("saved").iterdir()} == {"result.json", "features.csv"}

    Path("mine.json").write_text(QUICK)
    line = f"compare --dataset {dataset} --recipe mine.json --recipe sulcal-svm --folds 3"
    compared = run(f"{line} --sweep components=1,2 --report -").stdout
    assert "mine: held out" in Page(compared).pictures["Accuracy by components"]
    explained = run(f"importance --dataset {dataset} --recipe mine.json --report shap.html")
    assert "region_001" in explained.stdout.splitlines()[1]
    assert "SHAP summary for SC" in Page(Path("shap.html").read_text()).pictures

    assert "and 3 jobs" in run(f"datasets delete {dataset} --yes").stdout
    assert "There is no job" in run(f"report {job}", code=1).stderr


def test_a_refused_job_leaves_no_upload_behind(run, api):
    before = ok(api.get("/v1/datasets"))
    refused = run(f"validate cohort.csv {READ} --folds 50", code=1)
    assert refused.stderr.splitlines()[-1].startswith("Error: ")
    assert ok(api.get("/v1/datasets")) == before


def test_ctrl_c_cancels_the_job(run, api, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("neurogsp_service.client.resources.Jobs.wait", interrupt)
    run(f"validate cohort.csv {READ} --permutations 100000", code=1)
    assert ok(api.get("/v1/jobs"))["items"][0]["status"] == "cancelled"


@pytest.mark.parametrize(
    ("line", "environment", "code", "words"),
    [
        ("validate", {}, 2, "Name the cohort's files"),
        ("validate cohort.csv --report nowhere/r.html", {}, 2, "no folder 'nowhere'"),
        ("validate cohort.csv --recipe {oops", {}, 2, "not valid JSON"),
        ("validate cohort.csv --recipe absent.json", {}, 1, "absent.json"),
        ("validate cohort.csv --label absent", {}, 1, "'absent'"),
        ("models", {"NEUROGSP_API_KEY": "wrong"}, 1, "NEUROGSP_API_KEY"),
        ("models", {"NEUROGSP_URL": "localhost:8000"}, 1, "must look like http://"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(run, line, environment, code, words):
    last = run(line, code=code, env=environment).stderr.splitlines()[-1]
    assert last.startswith("Error: ")
    assert words in last
