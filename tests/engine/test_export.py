import json
import subprocess
import sys
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import load_file, save_file

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture, Head, Stage, Stem
from search_engine.datasets.dataset import Dataset
from search_engine.datasets.importing import import_dataset
from search_engine.errors import Stopped
from search_engine.export import int8
from search_engine.export.bundle import Bundle
from search_engine.export.exporting import export
from search_engine.export.samples import real_samples
from search_engine.export.spec import ExportJob
from search_engine.jobs import run_job
from search_engine.latency.spec import Target
from search_engine.standalone import load_model
from search_engine.store import FolderStore
from search_engine.training.recipes import default_recipe
from search_engine.training.spec import TrainJob
from search_engine.workplace import Workplace
from webapp.cli import main

SMALL = Architecture(
    resolution=(16, 16),
    classes=3,
    stem=Stem(width=8, activation="hard_swish"),
    stages=[Stage(width=8, expansion=4, layers=3, se_ratio=0.25, se_style="mobilenet-v3", activation="hard_swish")],
    head=Head(width=16),
)
VARIANTS = {
    "model.onnx": Target(),
    "model.fp16.onnx": Target(precision="fp16"),
    "model.int8.onnx": Target(precision="int8"),
    "model.tflite": Target(runtime="litert"),
    "model.fp16.tflite": Target(runtime="litert", precision="fp16"),
    "model.int8.tflite": Target(runtime="litert", precision="int8"),
}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return Workplace(FolderStore(tmp_path_factory.mktemp("store")), "export")


@pytest.fixture(scope="module")
def job(place, shapes):
    data = import_dataset(shapes, place.store)
    training = TrainJob(architecture=SMALL, data=data, recipe=default_recipe(data), epochs=10)
    trained = run_job(training, replace(place, folder="train"))
    assert trained.val.value > 0.9
    return ExportJob(architecture=SMALL, data=data, trained=trained, target=Target(), latency_ms=1.5)


@pytest.fixture(scope="module")
def bundle(job, place):
    return place.store.path(export(job, replace(place, folder="fp32")).bundle)


@pytest.fixture(scope="module")
def fragile(job, place):
    """The same function, but one channel rides on an offset so large that 8 bits cannot see it move."""
    weights = load_file(place.store.path(job.trained.weights))
    weights["stage1/layer3/project/norm.bias"] += 30_000
    weights["head/conv/norm.running_mean"] += 30_000 * weights["head/conv.weight"].sum((1, 2, 3))
    save_file(weights, place.store.path("fragile"))
    return job.replace(trained=job.trained.replace(weights="fragile"), target=Target(precision="int8"))


def archscout(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def run_without(modules, program, *arguments):
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); {program}"
    return subprocess.run([sys.executable, "-c", hide, *map(str, arguments)], capture_output=True, text=True)


def accuracy_of(content, job, place):
    data = Dataset(job.data, place.store)
    test = data.indices("test")
    return np.mean(load_model(content)(data.pixels[test]).argmax(1) == data.labels[test])


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_is_scored_timed_and_bundled(name, job, place):
    result = export(job.replace(target=VARIANTS[name], latency_ms=None), place)
    made = Bundle(place.store.path(result.bundle))
    assert result.faithful and result.agreement > 0.95
    assert made.description["model"] == name and result.size_bytes == len(made.model())
    assert accuracy_of(made.model(), job, place) == result.test.value == made.description["test_accuracy"]
    assert accuracy_of(made.read("model.onnx"), job, place) == job.trained.test.value
    assert made.description["latency_ms"] == result.measured.latency_ms
    assert made.description["provenance"]["data"] == job.data.key


@pytest.mark.parametrize(("name", "other"), [("model.onnx", "ai_edge_litert"), ("model.int8.tflite", "onnxruntime")])
def test_the_script_needs_only_its_runtime_and_agrees_with_the_command(name, other, job, place, shapes, tmp_path):
    zipfile.ZipFile(place.store.path(export(job.replace(target=VARIANTS[name]), place).bundle)).extractall(tmp_path)
    images = sorted(shapes.glob("*/1.png"))
    program = "import runpy; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    script = run_without([other, "torch", "onnx", "search_engine"], program, tmp_path / "predict.py", *images, "no.png")
    by_command = [line.split(",")[1] for line in archscout("predict", tmp_path, *images).stdout.splitlines()[1:]]
    assert [line.split("\t")[1] for line in script.stdout.splitlines()] == by_command == list(job.data.classes)
    assert script.returncode == 1 and "no.png" in script.stderr and "Traceback" not in script.stderr


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_an_export_needs_no_torch(precision, job, place):
    program = (
        "from pathlib import Path; from search_engine.jobs import JOB, Workplace, run_job; "
        "from search_engine.store import FolderStore; "
        "print(run_job(JOB.validate_json(sys.argv[1]), Workplace(FolderStore(Path(sys.argv[2])), 'bare')).kind)"
    )
    asked = job.replace(target=Target(precision=precision)).model_dump_json()
    assert run_without(["torch"], program, asked, place.store.root).stdout == "export\n"


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert"])
def test_what_int8_would_break_is_left_in_float(runtime, fragile, place):
    result = export(fragile.replace(target=Target(runtime=runtime, precision="int8")), place)
    assert result.faithful and result.test.value == fragile.trained.test.value
    assert "stage1/layer3, head" in result.repairs[0]


def test_with_no_time_to_repair_it_a_broken_file_is_marked(fragile, place):
    result = export(fragile, replace(place, deadline=time.monotonic()))
    assert not result.faithful and not result.repairs and result.val.value < 0.8
    assert Bundle(place.store.path(result.bundle)).description["faithful"] is False


def test_no_test_image_shapes_an_int8_file(job, place):
    data = Dataset(job.data, place.store)
    samples = real_samples(build_graph(SMALL), data)
    used = {image.tobytes() for image in (*samples.calibration, *samples.checks)}
    assert len(used) > 100 and not used & {image.tobytes() for image in data.pixels[data.indices("test")]}


def test_an_export_stops_when_told(job, place):
    with pytest.raises(Stopped):
        export(job.replace(target=Target(precision="int8")), replace(place, report=lambda done: False))


@pytest.mark.parametrize("file_format", ["onnx", "tflite"])
@pytest.mark.parametrize("with_data", [True, False])
def test_the_command_makes_int8_from_an_fp32_bundle(file_format, with_data, bundle, job, place, shapes, tmp_path):
    out = tmp_path / f"model.{file_format}"
    result = archscout("export", bundle, "--precision", "int8", "--out", out, *(["--data", shapes] * with_data))
    assert ("validation accuracy" if with_data else "synthetic") in result.stderr
    assert accuracy_of(out.read_bytes(), job, place) >= job.trained.test.value - 0.01
    timing = json.loads(archscout("measure", out, "--json").stdout)
    assert timing["latency_ms"] > 0 and Target(runtime=timing["runtime"]).format == file_format


def test_the_command_writes_a_failing_file_only_when_allowed(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "_MOST_ERROR", 0)
    command = ("export", bundle, "--precision", "int8", "--out", out := tmp_path / "model.onnx")
    assert "Nothing was written" in archscout(*command).stderr and not out.exists()
    assert "may lose" in archscout(*command, "--allow-loss").stderr and out.exists()


def test_weights_come_with_their_architecture(bundle, tmp_path):
    archscout("export", bundle, "--format", "safetensors", "--out", tmp_path / "net.safetensors")
    np.testing.assert_equal(load_file(tmp_path / "net.safetensors"), Bundle(bundle).weights())
    assert Architecture.model_validate_json((tmp_path / "net.architecture.json").read_bytes()) == SMALL


def test_weights_that_do_not_fit_the_architecture_are_named(bundle, tmp_path):
    zipfile.ZipFile(bundle).extractall(tmp_path)
    (tmp_path / "architecture.json").write_text(SMALL.replace(classes=4).model_dump_json())
    assert "logits.weight" in archscout("export", tmp_path, "--out", tmp_path / "m.onnx").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["BUNDLE", "--pretrained"], "for presets"),
        (["BUNDLE", "--data", "."], "needs --precision int8"),
        (["BUNDLE", "--format", "safetensors", "--precision", "fp16"], "fp32"),
        (["mobilenet-v2", "--format", "safetensors"], "needs a bundle or --pretrained"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, cause, bundle, tmp_path):
    result = archscout("export", *(bundle if word == "BUNDLE" else word for word in arguments), "--out", tmp_path / "m")
    assert result.exit_code == 1 and cause in result.stderr and not (tmp_path / "m").exists()
