"""Exploring an ended search in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.images import picture
from tests.support.server import Server
from tests.support.usability import TABLET, faults_of

SLOW = {"timeout": 90_000}
TRIALS = 13


@pytest.fixture(scope="module")
def server(tmp_path_factory, programs, shapes):
    with Server(tmp_path_factory.mktemp("home"), ARCHSCOUT_BINARIES=str(programs)) as server:
        dataset = server.api("datasets/", {"path": str(shapes)})["id"]
        settings = {"dataset": dataset, "trial_epochs": 0.5, "final_epochs": 3, "finalists": 2, "strategy": "ppo"}
        for trials in (TRIALS, 1):
            assert server.ended(server.api("searches/", {**settings, "trials": trials})["id"])["status"] == "done"
        yield server


@pytest.fixture
def search_page(page):
    page.goto("/searches/1/")
    page.wait_for_selector("[data-figure=pareto] .point")


def column(page, number):
    return page.locator(f"#trials tbody td:nth-child({number})").all_inner_texts()


def test_another_reward_ranks_anew_and_its_address_can_be_shared(page, search_page):
    page.get_by_text("Rank by another reward").click()
    with page.expect_response("**/trials/*"):
        page.get_by_label("Twice the cost is worth").fill("100000")
    expect(page.locator("[data-figure=pareto]")).to_contain_text("Equal reward")
    page.reload()
    expect(page.get_by_label("Alpha")).to_have_value(re.compile(r"^-9\.96"))
    rewards = [float(text.replace(",", "")) for text in column(page, 5)]
    assert rewards == sorted(rewards, reverse=True) and rewards[0] > 10 * rewards[-1]
    page.get_by_label("Cost axis").select_option("params")
    expect(page.locator("[data-figure=pareto] .xtitle")).to_have_text("Parameters")


def test_a_lasso_filters_the_trials_and_outlives_a_live_update(page, search_page):
    page.locator("[data-figure=pareto] [data-title='Lasso Select']").click()
    box = page.locator("[data-figure=pareto] .nsewdrag").bounding_box()
    corners = [
        (box["x"] + box["width"] * x, box["y"] + box["height"] * y)
        for x, y in ((0.5, 0.03), (-0.02, 0.03), (-0.02, 1.02), (0.5, 1.02))
    ]
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=4)
    page.mouse.up()
    expect(page.locator("#trials tbody tr")).not_to_have_count(TRIALS)
    lassoed, plot = column(page, 2), "document.querySelector('[data-figure=pareto]')"
    page.evaluate(f"Plotly.relayout({plot}, {{'yaxis.range': [1, 99]}}).then(() => {{}})")
    with page.expect_response("**/figures/*since=*"):
        page.evaluate("htmx.trigger('body', 'revision-changed')")
    page.wait_for_timeout(500)
    trials = page.evaluate(f"{plot}.data.find(trace => trace.uid === 'trials')")
    assert (
        len(trials["x"]) == TRIALS and len(trials["selectedpoints"]) == len(lassoed) > 0 and column(page, 2) == lassoed
    )
    page.get_by_text("Clear the lasso").click()
    expect(page.locator("#trials tbody tr")).to_have_count(TRIALS)


def test_trials_are_sorted_starred_and_compared(page, search_page):
    page.get_by_role("button", name="Network").click()
    expect(page.locator("#trials tbody tr").nth(1)).to_contain_text("Trial 2")
    page.get_by_label("Compare Reference").check()
    page.get_by_label("Compare Trial 2", exact=True).check()
    page.get_by_label("Star Trial 3").click()
    expect(page.get_by_label("Star Trial 3")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Which trials").select_option("starred")
    expect(page.locator("#trials tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.locator(".side-by-side")).to_contain_text("McNemar")
    expect(page.locator("[data-figure=losses] .scatterlayer .trace")).to_have_count(2)


def test_a_model_is_timed_by_layer_trained_further_and_tried(page, tmp_path):
    page.goto("/searches/2/models/1/")
    page.get_by_text("Time each layer").click()
    expect(page.locator("#layers tbody tr").first).to_contain_text(" ms", **SLOW)
    page.get_by_label("Epochs").fill("12")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("h1")).to_contain_text("done", **SLOW)
    expect(page.locator(".matrix tbody tr")).to_have_count(3)
    picture("down", 999).save(tmp_path / "photo.png")
    page.locator("#photo").set_input_files(tmp_path / "photo.png")
    expect(page.locator("#answers th").first).to_have_text("down")


def test_an_edited_network_joins_the_plot(page):
    page.goto("/searches/2/models/1/edit/")
    page.get_by_label("Stage 2: Width").fill("40")
    expect(page.locator("#edited")).to_contain_text("40×")
    page.get_by_text("Measure and train").click()
    expect(page.locator("h1")).to_contain_text("Done", **SLOW)
    page.get_by_text("The search whose plot").click()
    expect(page.locator("[data-figure=pareto] .legend")).to_contain_text("Edited")


def test_a_search_is_copied_extended_cancelled_and_deleted(page):
    page.goto("/searches/2/")
    page.get_by_text("Copy with changes").click()
    page.get_by_label("Name").fill("A copy")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("h1")).to_contain_text("A copy Done", **SLOW)
    page.get_by_text("More", exact=True).click()
    page.get_by_label("How many more").fill("500")
    page.get_by_role("button", name="Extend").click()
    expect(page.locator("#trials")).to_contain_text("Trial 2", **SLOW)
    page.get_by_text("More", exact=True).click()
    page.get_by_text("Cancel for good").click()
    expect(page.locator("h1")).to_contain_text("Cancelled")
    page.get_by_text("More", exact=True).click()
    page.get_by_text("Delete…").click()
    page.get_by_text("Delete this search").click()
    expect(page.locator("h1")).to_have_text("Searches")
    expect(page.locator("#searches")).not_to_contain_text("A copy")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_page_has_a_serious_accessibility_fault_or_overflows_a_tablet(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size(TABLET)
    paths = ["/", "/searches/new/", "/searches/1/?alpha=-1", "/searches/1/models/1/", "/searches/1/models/1/edit/"]
    paths += ["/searches/compare/models/?model=1-1&model=2-1", "/searches/compare/searches/?search=1&search=2"]
    faults = []
    for path in [*paths, "/datasets/", "/datasets/2/", "/spaces/", "/spaces/built-in/tiny/", "/account/"]:
        page.goto(path, wait_until="networkidle")
        faults += [(path, fault) for fault in faults_of(page)]
    assert not faults
