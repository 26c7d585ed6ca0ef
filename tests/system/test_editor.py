"""The space editor in a browser, against a real `archscout up`."""

from playwright.sync_api import expect

from search_engine.schema import read_document
from search_engine.search.config import SearchConfig
from tests.support.server import Server, chromium

NAME = "<b>Mine</b>"


def test_a_space_is_edited_saved_and_exported(tmp_path):
    expect.set_options(timeout=20_000)
    with Server(tmp_path / "home", ARCHSCOUT_TRAINERS="1") as server, chromium() as browser:
        page, problems = browser.new_page(viewport={"width": 820, "height": 1100}), []
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(server.link)
        page.get_by_role("link", name="Spaces").click()
        page.get_by_role("link", name="New space").click()

        def button(name, within=page):
            return within.get_by_role("button", name=name, exact=True)

        first, size = page.get_by_role("region", name="Stage 1"), page.locator("#size")
        page.get_by_label("Name", exact=True).fill(NAME)
        page.get_by_label("Resolutions").fill("32 x 48")
        for name in ("Remove stage 3", "Move stage 2 up", "Lock stage 2"):
            button(name).click()
        # Four operations, two kernels, two SE ratios, three skips, four widths and three depths.
        expect(size).to_have_text("576")
        expect(first).to_contain_text("16 × 24 × 24")
        expect(page.locator("[data-cost=latency_ms]")).to_contain_text("Not predicted yet")
        assert page.evaluate("document.documentElement.scrollWidth") <= 820

        button("XX", first).focus()
        for key in ("ArrowRight", "Space", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".diagram")).to_contain_text("BL0.25 3×3")
        first.get_by_label("Add to SE ratios").fill("0.5")
        page.keyboard.press("Enter")
        expect(size).to_have_text("1,080")

        first.get_by_label("Widths").fill("40, wide")
        button("Save").click()
        expect(page.locator("#problem")).to_contain_text("Not saved")
        page.reload()
        expect(first.get_by_label("Widths")).to_have_value("40, wide")
        expect(first.get_by_label("Widths")).to_have_accessible_description("“wide”: Input should be a valid integer")
        first.get_by_label("Widths").fill("40")
        page.get_by_label("Unit").select_option("params")
        page.get_by_label("Target", exact=True).fill("1e9")
        expect(page.locator("[data-cost=params]")).to_contain_text("100% of random networks")
        button("Save").click()
        expect(page.locator("h1")).to_contain_text(NAME)
        expect(size).to_have_text("270")

        for name in ("Duplicate stage 2", "Lock stage 2"):
            button(name).click()
        expect(size).to_have_text(f"{270 * 288:,}")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export YAML").click()
        expect(page.locator("#unsaved")).to_be_hidden()
        space = SearchConfig.parse(read_document(download.value.path())).space
        assert (space.name, space.size, space.resolutions) == (NAME, 270 * 288, ((32, 48),))
        assert space.stages[0].blocks == ("bl", "mbconv", "conv")
        assert not problems
        assert "libtorch" not in "".join(m.path for m in server.part("web").children()[0].memory_maps())
