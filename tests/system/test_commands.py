import csv
import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.images import write_class_folders
from tests.support.server import ARCHSCOUT, wait_for


def archscout(*arguments, cwd=None):
    return subprocess.run([ARCHSCOUT, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def read_csv(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="module")
def searched(shapes, tmp_path_factory):
    """A search from a file, killed part of the way through and run again."""
    folder = tmp_path_factory.mktemp("search")
    shutil.copytree(shapes, folder / "my images")
    text = "name: À trier\r\ndata: my images\r\ntrials: 9\r\ntrial_epochs: 5\r\nfinal_epochs: 8\r\nfinalists: 2\r\n"
    (folder / "search.yaml").write_text(text, "utf-8-sig")
    command, saved = (
        ["search", folder / "search.yaml", "--trials", "8", "--out", folder / "out"],
        folder / "out/work/search.json",
    )

    def done():
        return [c for c in json.loads(saved.read_text())["candidates"] if c["trial"]] if saved.exists() else []

    with subprocess.Popen([ARCHSCOUT, *command], stderr=subprocess.DEVNULL) as first:
        wait_for(lambda: len(done()) >= 2, pause=0.05)
        first.send_signal(signal.SIGKILL)
    before = done()
    return folder, before, archscout(*command)


def test_an_interrupted_search_goes_on_and_writes_its_results(searched):
    folder, before, result = searched
    assert result.returncode == 0, result.stderr
    assert "is recommended" in result.stdout and "%|" in result.stderr and "Warning" not in result.stderr
    rows = read_csv((folder / "out/trials.csv").read_text())
    assert len(before) < len(rows) == 8 and {"latency_ms", "val_accuracy", "params", "macs"} <= rows[0].keys()
    assert all(float(rows[c["trial_number"] - 1]["finished_s"]) == round(c["finished_s"], 1) for c in before)
    assert "À trier" in (folder / "out/report.html").read_text()


def test_other_settings_never_replace_a_search(searched):
    out = searched[0] / "out"
    before, result = (out / "trials.csv").read_bytes(), archscout("search", "--trials", "2", "--out", out)
    assert result.returncode == 1 and "other settings" in result.stderr and (out / "trials.csv").read_bytes() == before


def test_changed_data_never_gets_the_old_result(searched):
    folder = searched[0]
    shutil.copy(folder / "my images/down/0.png", folder / "my images/down/new.png")
    result = archscout("search", folder / "search.yaml", "--trials", "8", "--out", folder / "out")
    assert result.returncode == 1 and "other settings or data" in result.stderr


def test_a_bundle_predicts_new_images_by_command_and_by_its_own_script(searched, tmp_path):
    best, images = searched[0] / "out/best", sorted(write_class_folders(tmp_path, 10, first_seed=900).glob("*/*.png"))
    rows = read_csv(archscout("predict", best, *images).stdout)
    assert [row["path"] for row in rows] == list(map(str, images)) and all(
        1 / 3 <= float(row["score"]) <= 1 for row in rows
    )
    assert sum(row["label"] == image.parent.name for row, image in zip(rows, images, strict=True)) >= 27
    script = subprocess.run([sys.executable, best / "predict.py", *images], capture_output=True, text=True)
    assert [line.split("\t")[1] for line in script.stdout.splitlines()] == [row["label"] for row in rows]


def test_one_unreadable_image_does_not_lose_the_others(searched, shapes):
    result = archscout("predict", searched[0] / "out/best", "missing.png", shapes / "down/0.png")
    assert result.returncode == 1 and "missing.png" in result.stderr and len(read_csv(result.stdout)) == 1


def test_a_bundle_is_a_network_also_when_zipped(searched, tmp_path):
    best = searched[0] / "out/best"
    zipped = shutil.make_archive(tmp_path / "best", "zip", best.parent, "best")
    assert (
        json.loads(archscout("inspect", zipped, "--json").stdout)["macs"]
        == json.loads((best / "model.json").read_text())["macs"]
    )
    archscout("export", zipped, "--format", "onnx", "--out", tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == (best / "model.onnx").read_bytes()


def test_a_preset_is_inspected_exported_and_measured_without_torch(tmp_path):
    def without_torch(*arguments):
        program = "import sys; sys.modules['torch'] = None; from webapp.cli import main; main()"
        return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=True).stdout

    counts = json.loads(without_torch("inspect", "mnasnet-a1", "--json"))
    assert (counts["params"], counts["macs"]) == (3_887_038, 311_579_072)
    without_torch("export", "mnasnet-a1", "--format", "onnx", "--out", tmp_path / "a1.onnx")
    timing = json.loads(without_torch("measure", tmp_path / "a1.onnx", "--json"))
    assert 0 < timing["latency_ms"] <= timing["p95_ms"] and (timing["threads"], timing["batch"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("inspect mobilenet-v9", "The presets are"),
        ("inspect text.yaml", "keys and values"),
        ("measure text.yaml", "cannot run this model"),
        ("predict . text.yaml", "no model.json"),
        ("export mnasnet-a1 --out text.yaml/model.onnx", "text.yaml"),
        ("search --out o --data nowhere", "nowhere"),
        ("search --out o --data text.yaml", "not a folder"),
        ("search --out o --strategy best", "choose from auto"),
        ("search --out o --minutes 0", "minutes"),
        ("search --out o --target-ms 0.00001", "networks in this space take from"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause, tmp_path):
    (tmp_path / "text.yaml").write_text("just words")
    result = archscout(*arguments.split(), cwd=tmp_path)
    assert result.returncode != 0 and cause in result.stderr and "Traceback" not in result.stderr


def test_a_bundle_is_trained_further_with_a_teacher(searched, shapes, tmp_path):
    best = searched[0] / "out/best"
    result = archscout(
        "train", best, "--data", shapes, "--epochs", 3, "--recipe", "genet", "--teacher", best, "--out", tmp_path
    )
    assert result.returncode == 0, result.stderr
    about = json.loads((tmp_path / "best/model.json").read_text())
    assert about["test_accuracy"] > 0.85 and about["provenance"]["recipe"]["optimizer"] == "sgd"
