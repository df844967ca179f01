import json
import shutil

from playwright.sync_api import sync_playwright

from neurogsp_service.examples import PASTE_DATASET
from tests.support import require
from tests.support.server import finished


def execute(page, operation, paste=None):
    """Opens a call, presses Execute, and gives the answer that the page shows."""
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    if paste:
        body = block.locator("textarea")
        body.fill(body.input_value().replace(PASTE_DATASET, paste))
    block.get_by_role("button", name="Execute").click()
    shown = block.locator(".live-responses-table .response")
    answer = json.loads(shown.locator(".highlight-code code").inner_text())
    assert shown.locator(".response-col_status").inner_text().startswith("20"), answer
    return answer


def test_authorise_upload_train_and_predict_with_no_network(api, server):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium is not installed")
    elsewhere, errors = [], []
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=chromium, args=[no_names]).new_page()
        page.set_default_timeout(90_000)
        page.route(
            lambda url: not url.startswith(server.url),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        page.locator("button.authorize").click()
        page.locator(".modal-ux input").fill(server.key)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()

        dataset = execute(page, "upload_dataset")
        job = finished(api, execute(page, "submit_training", paste=dataset["id"]))
        assert job["status"] == "succeeded"
        (prediction,) = execute(page, "predict")["predictions"]
        assert page.locator(".errors-wrapper").count() == 0
    assert prediction["label"] == "SC"
    assert (elsewhere, errors) == ([], [])
