"""The main job in a browser, against a real `archscout up` on an empty home."""

import numpy as np
import onnxruntime
from playwright.sync_api import expect

from search_engine.datasets.dataset import SAMPLE_PATH, Dataset
from search_engine.datasets.importing import import_dataset
from tests.support.server import Server, chromium

SLOW = {"timeout": 120_000}


def test_from_the_link_to_a_file_that_classifies_as_the_page_said(tmp_path, store):
    home = tmp_path / ("a long path with spaces " * 4).strip() / "home"
    with Server(home) as server, chromium() as browser:
        page, problems = browser.new_page(viewport={"width": 1400, "height": 1000}), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("response", lambda response: response.status >= 400 and problems.append(response.url))
        page.goto(server.link)
        page.get_by_label("Time budget").fill("0.8")
        page.get_by_role("button", name="Start").click()

        points = page.locator("[data-figure=pareto] .scatterlayer .point")
        expect(points.first).to_be_attached(**SLOW)
        expect(page.locator("[data-figure=latency] .bars .point").first).to_be_attached()
        expect(page.locator("#progress")).to_contain_text("left")
        at_first = points.count()

        page.get_by_role("button", name="Stop").click()
        expect(page.locator("h1")).to_contain_text("Stopped")
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("link", name="Open the recommended model")).to_be_visible(**SLOW)
        expect(page.locator("#trials")).to_contain_text("Recommended")
        assert points.count() > at_first

        box = points.nth(1).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        expect(page.locator(".hovertext")).to_be_visible()
        page.mouse.down()
        page.mouse.up()
        page.wait_for_url("**/models/*/")
        said = page.locator("#test-accuracy").inner_text()
        with page.expect_download(**SLOW) as download:
            page.get_by_text("Download ONNX").click()
        session = onnxruntime.InferenceSession(download.value.path().read_bytes())
        assert not problems
        assert "libtorch" not in "".join(m.path for m in server.part("web").children()[0].memory_maps())
        assert server.stop() == [] and server.process.returncode == 0

    data = Dataset(import_dataset(SAMPLE_PATH, store), store)
    test, (_, channels, *resolution) = data.indices("test"), session.get_inputs()[0].shape
    pixels = np.concatenate(list(data.model_inputs(test, tuple(resolution), channels)))
    logits = session.run(None, {"image": pixels.transpose(0, 3, 1, 2).astype(np.float32)})[0]
    accuracy = 100 * np.mean(logits.argmax(1) == data.labels[test])
    assert accuracy > 50 and abs(accuracy - float(said.rstrip("%"))) < 0.15
