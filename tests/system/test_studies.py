"""Studies with real trainings: in a browser against a server, and on the command line."""

import json
import subprocess

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.server import ARCHSCOUT, Server, chromium

SLOW = {"timeout": 180_000}


def test_a_model_is_scaled_in_the_browser_and_the_later_search_starts_by_itself(tmp_path, programs, shapes):
    with Server(tmp_path, ARCHSCOUT_BINARIES=str(programs)) as server, chromium() as browser:
        dataset = server.api("datasets/", {"path": str(shapes)})["id"]
        page, problems = browser.new_context(base_url=server.url).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(server.link)
        page.goto("/studies/scale/")
        expect(page.locator("#macs")).to_have_text("386M")
        page.locator("#phi").fill("1")
        expect(page.locator("#macs")).to_have_text("993M", **SLOW)

        page.goto(f"/studies/new/scaling/?dataset={dataset}&bases=1.2,1.1,1.15&phis=2&single_axes=&inherit=1&epochs=2")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#status")).to_have_text("Done", **SLOW)
        expect(page.locator(".js-plotly-plot .scatterlayer .point")).to_have_count(6, **SLOW)
        violations = Axe().run(page).response["violations"]
        assert not [v["id"] for v in violations if v["impact"] in ("serious", "critical")]

        page.get_by_role("link", name="Compound, phi 2").last.click()
        page.locator("summary", has_text="Study").click()
        page.get_by_role("link", name="Intrinsic rank").click()
        expect(page.locator(".scatterlayer .trace")).to_have_count(2, **SLOW)
        assert not problems


def test_a_study_file_runs_with_no_server_and_its_models_can_be_ranked_and_scaled(tmp_path, shapes):
    def archscout(*arguments):
        return subprocess.run([ARCHSCOUT, *arguments], capture_output=True, text=True, cwd=tmp_path)

    (tmp_path / "study.yaml").write_text(f"study: multipliers\ndata: {json.dumps(str(shapes))}\nresolutions: [0.5]\n")
    result = archscout("study", "study.yaml", "widths=[0.5]", "epochs=1", "--out", "out")
    assert result.returncode == 0 and "| width ×0.5, resolution ×0.5 |" in result.stdout, result.stderr
    (baseline, small) = json.loads((tmp_path / "out/results.json").read_text())[0]["lines"]
    assert small["cells"][2] < baseline["cells"][2] / 4 and (tmp_path / "out/report.html").exists()
    assert "| Stage 2 |" in archscout("rank", "out/1-grid/best").stdout
    assert json.loads(archscout("scale", "out/1-grid/best", "--depth", "2").stdout)["stages"][0]["layers"] == 4
    refused = archscout("study", "se", "trials=many", "--out", "other")
    assert refused.returncode == 1 and "trials: Input should be a valid integer" in refused.stderr
