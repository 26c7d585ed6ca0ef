"""A bundle: the model file with all that is needed to use it, trace it and train it further."""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load, save

from search_engine import standalone
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph, latency_covers
from search_engine.architecture.spec import Architecture
from search_engine.backends.weights import Weights, for_inference
from search_engine.datasets.dataset import DatasetInfo
from search_engine.detection.spec import AveragePrecision
from search_engine.errors import InputError
from search_engine.export.files import model_file
from search_engine.export.formats import file_suffix
from search_engine.export.spec import Exported, ExportJob
from search_engine.schema import parse_document

FORMAT = 1
DESCRIPTION, ARCHITECTURE, WEIGHTS, ONNX = "model.json", "architecture.json", "weights.safetensors", "model.onnx"
CALIBRATION = "calibration.safetensors"
_PACKAGES = ("archscout", "torch", "onnx", "onnxruntime", "ai-edge-litert", "numpy", "pillow")
_DETECTIONS = (
    "detections, as [batch, 4 + labels, anchors]: x1, y1, x2 and y2 as shares of the image's width and height, and "
    "then a logit for each label. Take their sigmoids, keep those from min_score, and suppress overlaps above nms_iou "
    "within each label. To show boxes, best_score balances misses against false ones."
)


def describe_use(architecture: Architecture, labels: Sequence[str]) -> dict[str, Any]:
    """The part of a description that `standalone.load_predictor` needs."""
    height, width = architecture.resolution
    task: dict[str, Any]
    if detector := architecture.detector:
        task = {"task": "detection", "output": _DETECTIONS, "most_boxes": detector.most_boxes}
        task |= {"min_score": standalone.MIN_SCORE, "nms_iou": standalone.NMS_IOU}
    else:
        task = {"task": "classification", "output": "logits, one for each label"}
    return {
        **task,
        "labels": labels,
        "input": {
            "height": height,
            "width": width,
            "channels": architecture.channels,
            "preprocessing": "Turn upright by EXIF, lay over white, convert to RGB (or grey, for one channel), and "
            "resize the whole image bilinearly with antialiasing, as Pillow does: no crop and no padding. "
            "Pass float32 values from 0 to 255; the model normalises them. "
            "ONNX takes [batch, channels, height, width], and TFLite [batch, height, width, channels].",
        },
    }


def _versions() -> dict[str, str]:
    versions = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _detection_scores(scores: Exported) -> dict[str, Any]:
    if not (isinstance(scores.val, AveragePrecision) and isinstance(scores.test, AveragePrecision)):
        return {}
    test = scores.test.model_dump(exclude={"value", "interval", "best_score"})
    return {"best_score": scores.val.best_score, **{f"test_{name}": value for name, value in test.items()}}


def _describe(job: ExportJob, scores: Exported) -> dict[str, Any]:
    architecture = job.architecture
    # The search timed a stand-in, which has no repairs.
    searched_ms = None if scores.repairs else job.latency_ms
    return {
        "format": FORMAT,
        "model": f"model.{file_suffix(job.target)}",
        **describe_use(architecture, job.data.classes),
        **count(build_graph(architecture).layers)._asdict(),
        "latency_ms": searched_ms or scores.measured.latency_ms,
        "file_latency_ms": scores.measured.latency_ms,
        "target": job.target.plain(),
        "latency_covers": latency_covers(architecture),
        "metric": architecture.metric,
        "val_accuracy": scores.val.value,
        "test_accuracy": scores.test.value,
        "test_accuracy_interval": scores.test.interval,
        **_detection_scores(scores),
        "agreement_with_torch": scores.agreement,
        "faithful": scores.faithful,
        "repairs": scores.repairs,
        "provenance": {
            "data": job.data.key,
            "recipe": job.trained.recipe.plain(),
            "epochs": job.trained.epochs,
            "seed": job.trained.seed,
            "pretrained": job.trained.pretrained,
            "versions": _versions(),
        },
    }


def write_bundle(
    path: Path, job: ExportJob, scores: Exported, model: bytes, weights: Weights, statistics: Weights
) -> None:
    description = _describe(job, scores)
    with zipfile.ZipFile(path, "w") as bundle:
        bundle.writestr(description["model"], model)
        if description["model"] != ONNX:
            bundle.writestr(ONNX, model_file(job.architecture, weights))
        bundle.writestr(DESCRIPTION, json.dumps(description, indent=2, ensure_ascii=False))
        bundle.writestr(ARCHITECTURE, job.architecture.model_dump_json(indent=2))
        bundle.writestr(WEIGHTS, save(weights))
        bundle.writestr(CALIBRATION, save(statistics))
        bundle.writestr("predict.py", Path(standalone.__file__).read_bytes())


def is_bundle(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


class Bundle:
    """Reads a bundle's folder or zip."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.description = parse_document(self.read(DESCRIPTION), DESCRIPTION)
        if self.description.get("format") != FORMAT:
            raise InputError(f"{path} is a bundle of format {self.description.get('format')}; {FORMAT} can be read.")

    def read(self, name: str) -> bytes:
        if not self.path.exists():
            raise InputError(f"There is no bundle at {self.path}.")
        try:
            if self.path.is_dir():
                return (self.path / name).read_bytes()
            with zipfile.ZipFile(self.path) as archive:
                # A bundle that was unpacked and zipped again has a folder around it.
                return archive.read(next(entry for entry in archive.namelist() if Path(entry).name == name))
        except (FileNotFoundError, StopIteration):
            raise InputError(f"{self.path} is not a whole bundle: it has no {name}.") from None
        except zipfile.BadZipFile:
            raise InputError(f"{self.path} is not a bundle: a folder or zip with {DESCRIPTION} in it.") from None

    def architecture(self) -> Architecture:
        return Architecture.parse(parse_document(self.read(ARCHITECTURE), ARCHITECTURE))

    def _tensors(self, name: str, shapes: dict[str, tuple[int, ...]]) -> Weights:
        try:
            tensors = load(self.read(name))
        except SafetensorError as error:
            raise InputError(f"{name} in {self.path} is damaged: {error}") from None
        for key, shape in shapes.items():
            if key not in tensors or tensors[key].shape != shape:
                raise InputError(f"{name} in {self.path} does not fit its {ARCHITECTURE}, at {key}.")
        return {key: tensors[key] for key in shapes}

    def weights(self) -> Weights:
        layers = build_graph(self.architecture()).layers
        return self._tensors(WEIGHTS, {name: shape for layer in layers for name, shape in layer.weight_shapes.items()})

    def statistics(self) -> Weights:
        """What each layer gave on training images, for calibrating int8."""
        graph, _ = for_inference(build_graph(self.architecture()), self.weights())
        return self._tensors(CALIBRATION, {layer.name: (3, layer.shape.channels) for layer in graph.layers[1:]})

    def model(self) -> bytes:
        return self.read(self.description.get("model", ONNX))

    def was_made_for(self, data: DatasetInfo) -> bool:
        """Whether it has the data's task and classes."""
        return (self.description.get("task"), self.description.get("labels")) == (data.task, list(data.classes))

    def predictor(self) -> standalone.Classifier | standalone.Detector:
        model = self.model()
        try:
            return standalone.load_predictor(self.description, model)
        except Exception as error:  # runtimes raise types of their own
            raise InputError(f"The model in {self.path} cannot be loaded: {error}") from None
