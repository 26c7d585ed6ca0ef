"""Attaching a host with the pasted line, and the pages of hosts, saved searches, users and tokens, in a browser."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy
import psutil
import pytest
from playwright.sync_api import expect

from search_engine.architecture.presets import PRESETS
from search_engine.export.files import model_file
from tests.support.server import Server
from tests.support.usability import TABLET, faults_of

SLOW = {"timeout": 120_000}


@pytest.fixture(scope="module")
def server(tmp_path_factory, programs):
    with Server(tmp_path_factory.mktemp("home"), ARCHSCOUT_BINARIES=str(programs), ARCHSCOUT_TRAINERS="1") as server:
        yield server


@pytest.fixture(autouse=True)
def on_a_tablet(page):
    page.set_viewport_size(TABLET)


@contextmanager
def pasted(line, folder):
    """On a `python3` that has NumPy and ONNX Runtime and nothing else."""
    for name in ("numpy", "numpy.libs", "onnxruntime"):
        (folder / name).symlink_to(Path(numpy.__file__).parent.with_name(name))
    (folder / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (folder / "python3").chmod(0o755)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHONPATH": str(folder), "TMPDIR": str(folder)}
    options = {"cwd": folder, "env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with psutil.Popen(line, shell=True, **options) as agent:
        try:
            yield agent
        finally:
            with suppress(ProcessLookupError):
                os.killpg(agent.pid, signal.SIGKILL)


def test_a_host_is_attached_searched_on_compared_and_revoked(server, page, shapes, tmp_path):
    dataset = server.api("datasets/", {"path": str(shapes)})["id"]
    short = {"trials": 3, "trial_epochs": 0.5, "final_epochs": 0.5, "finalists": 1}
    server.api("saved-searches/", {"name": "On the Pi", "dataset": dataset, **short})
    page.goto("/hosts/")
    page.get_by_label("Name", exact=True).fill("Pi")
    page.get_by_role("button", name="Attach").click()
    with pasted(page.locator("#line").inner_text(), tmp_path) as agent:
        card = page.get_by_role("region", name="Pi", exact=True)
        expect(card).to_contain_text("Reference model", **SLOW)
        expect(card).to_contain_text("ONNX Runtime")
        expect(card).not_to_contain_text("PyTorch")
        assert not faults_of(page)
        # Its runtime dies, as it would on a bad model. The agent starts another.
        next(child for child in agent.children(True) if "spawn_main" in " ".join(child.cmdline())).kill()

        page.goto("/searches/saved/1/")
        page.get_by_label("Timed on").select_option(label="Pi")
        page.get_by_role("button", name="Save", exact=True).click()
        assert not faults_of(page)
        page.get_by_label("Start On the Pi").click()
        expect(page.locator("h1")).to_contain_text("Done", **SLOW)
        expect(page.locator("#settings")).to_contain_text("Pi (")

        page.get_by_text("Other hosts and models").click()
        page.get_by_label("Format").select_option("litert")
        page.get_by_role("button", name="Measure again").click()
        expect(page.locator("#timings")).to_contain_text("3 of 3", **SLOW)
        expect(page.locator("[data-figure=pareto] .legend")).to_contain_text("This machine: LiteRT")
        (tmp_path / "mine.onnx").write_bytes(model_file(PRESETS["mobilenet-v3-small"].replace(resolution=(32, 32))))
        page.get_by_label("ONNX or TFLite file").set_input_files(tmp_path / "mine.onnx")
        page.get_by_role("button", name="Time this file").click()
        expect(page.locator("#own-models")).to_contain_text(" MB", **SLOW)
        assert not faults_of(page)

        page.goto("/searches/1/")
        expect(page.locator("[data-figure=pareto]")).to_contain_text("mine.onnx")
        page.get_by_label("Host", exact=True).select_option(index=1)
        expect(page.locator("[data-figure=pareto] .xtitle")).to_contain_text("This machine: LiteRT")

        page.goto("/hosts/")
        card.get_by_text("Manage").click()
        card.get_by_text("Revoke its token").click()
        expect(card).to_contain_text("Revoked")
        assert agent.wait(60) == 1 and "does not accept this token" in agent.stderr.read()


def test_a_user_is_added_signs_in_makes_a_token_and_is_deactivated(server, context, page):
    page.goto("/users/")
    page.get_by_label("User name").fill("ada")
    page.get_by_role("button", name="Add", exact=True).click()
    assert not faults_of(page)
    ada = context.browser.new_context(base_url=server.url).new_page()
    ada.goto(page.locator("#secret").input_value())
    for field in ada.locator("[type=password]").all():
        field.fill("an analytical engine")
    ada.get_by_role("button", name="Save password").click()
    expect(ada.get_by_role("status")).to_contain_text("password is saved")
    expect(ada.get_by_role("link", name="Users")).to_have_count(0)

    def make_token(name):
        ada.get_by_label("What it is for").fill(name)
        ada.get_by_role("button", name="Make a token").click()
        return {"Authorization": f"Bearer {ada.locator('#secret').input_value()}"}

    def statuses():
        return [page.request.get("/api/tokens/", headers=token).status for token in tokens]

    tokens = [make_token("laptop"), make_token("<b>robot</b>")]
    ada.get_by_label("Revoke <b>robot</b>").click()
    expect(ada.locator("tbody tr")).to_have_count(1)
    assert statuses() == [200, 401]
    row = page.get_by_role("row", name="ada")
    row.get_by_text("Make administrator").click()
    expect(row.locator(".badge")).to_have_text("Administrator")
    row.get_by_text("Deactivate").click()
    expect(row.locator(".badge")).to_have_text("Deactivated")
    ada.reload()
    expect(ada.locator("h1")).to_have_text("Sign in")
    assert statuses() == [401, 401]
