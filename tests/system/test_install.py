"""The product as installed outside the checkout. Its dependencies are borrowed from the test environment."""

import site
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

import pytest

from tests.support.server import Server

REPOSITORY = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_up_and_search_work_when_installed(source, tmp_path, programs):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, REPOSITORY], check=True)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    venv.create(environment := tmp_path / "environment")
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", package], check=True)
    # A path listed here is searched, but its own .pth files, which point to the checkout, are not read.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])

    server = Server(tmp_path / "home", [environment / "bin/archscout"], ARCHSCOUT_BINARIES=str(programs))
    with server:
        for path in ("/sign-in/", "/static/style.css", "/static/plotly/plotly.min.js"):
            assert urllib.request.urlopen(server.url + path).status == 200
    (tmp_path / "quick.json").write_text('{"trials": 1, "trial_epochs": 0.1, "final_epochs": 0.1}')
    result = server.run("search", tmp_path / "quick.json", "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out/best/model.onnx").exists()
