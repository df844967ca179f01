import shutil

from playwright.sync_api import sync_playwright

from neurogsp.simulate import simulate_cohort
from tests.support import require
from tests.support.pages import Page
from tests.support.server import ok, run_job

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def test_a_card_names_no_subject_and_outlives_its_data(api):
    cohort = simulate_cohort({"HC": 20, "SC": 20}, 4)
    rows = [
        {
            "subject_id": name,
            "diagnosis": cohort.classes[label],
            "site": f"s{label or i % 4 == 0:d}",
        }
        | dict(zip(cohort.features, values, strict=True))
        for i, (name, label, values) in enumerate(
            zip(cohort.subjects, cohort.y, cohort.X.tolist(), strict=True)
        )
    ]
    rows.append(rows[0] | {"subject_id": "sim-odd", "region_001": 1e3})
    dataset = ok(api.post("/v1/datasets", json={"subjects": rows, "quality": "sulcal"}))["id"]
    job = run_job(api, "training", dataset=dataset, name="carded", study={"funding": "A grant"})
    assert "sim-odd" in Page(api.get(f"/v1/jobs/{job['id']}/report").text).text

    card = Page(api.get("/v1/models/carded/versions/1/card").text)
    assert "1 subject and 0 features were excluded" in card.text
    assert "sim-" not in card.text + str(card.sheets) + str(card.pictures)

    ok(api.delete(f"/v1/datasets/{dataset}"))
    assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 404
    card = Page(api.get("/v1/models/carded/versions/1/card").text)
    assert "confounded with site" in card.verdict
    assert "Funding A grant" in card.text


def test_a_report_works_offline_in_a_browser(api, simulated, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium is not installed")
    job = run_job(api, "validation", dataset=simulated, permutations=19)
    saved = tmp_path / "report.html"
    saved.write_bytes(api.get(f"/v1/jobs/{job['id']}/report").content)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, complaints = browser.new_context(offline=True).new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("requestfailed", lambda request: complaints.append(request.url))
        page.goto(saved.as_uri())
        drawn = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)")
        with page.expect_download() as download:
            page.click("a[download='scores.csv']")
        assert download.value.path().read_text("utf-8-sig").startswith("Metric,Held-out subjects,")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
        printed_width = page.evaluate("document.documentElement.scrollWidth")
    assert drawn == [True] * 5
    assert printed_width <= 680
    assert not complaints
