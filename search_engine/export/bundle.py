"""A bundle: the model file with all that is needed to use it, trace it and train it further."""

import json
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load

from search_engine import standalone
from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.weights import Weights
from search_engine.errors import InputError
from search_engine.export.spec import Exported, ExportJob
from search_engine.schema import parse_document

FORMAT = 1
DESCRIPTION, ARCHITECTURE, WEIGHTS, ONNX = "model.json", "architecture.json", "weights.safetensors", "model.onnx"


def _describe(job: ExportJob, scores: Exported) -> dict[str, Any]:
    architecture = job.architecture
    height, width = architecture.resolution
    return {
        "format": FORMAT,
        "task": "classification",
        "model": ONNX,
        "labels": job.data.classes,
        "input": {
            "height": height,
            "width": width,
            "channels": architecture.channels,
            "preprocessing": "Turn upright by EXIF, lay over white, convert to RGB (or grey, for one channel), and "
            "resize the whole image bilinearly. Pass float32 values from 0 to 255; the model normalises them. "
            "ONNX takes [batch, channels, height, width].",
        },
        "output": "logits, one for each label",
        **count(build_graph(architecture).layers)._asdict(),
        "latency_ms": job.latency_ms,
        "target": job.target.plain(),
        "val_accuracy": scores.val.value,
        "test_accuracy": scores.test.value,
        "test_accuracy_interval": scores.test.interval,
        "agreement_with_torch": scores.agreement,
        "provenance": {
            "data": job.data.key,
            "recipe": job.trained.recipe.plain(),
            "epochs": job.trained.epochs,
            "seed": job.trained.seed,
            "versions": {name: version(name) for name in ("torch", "onnx", "numpy", "pillow")},
        },
    }


def write_bundle(path: Path, job: ExportJob, scores: Exported, model: bytes, weights: Path) -> None:
    with zipfile.ZipFile(path, "w") as bundle:
        bundle.writestr(ONNX, model)
        bundle.writestr(DESCRIPTION, json.dumps(_describe(job, scores), indent=2, ensure_ascii=False))
        bundle.writestr(ARCHITECTURE, job.architecture.model_dump_json(indent=2))
        bundle.write(weights, WEIGHTS)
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

    def weights(self) -> Weights:
        try:
            return load(self.read(WEIGHTS))
        except SafetensorError as error:
            raise InputError(f"The weights in {self.path} are damaged: {error}") from None

    def model(self) -> bytes:
        return self.read(self.description.get("model", ONNX))

    def classifier(self) -> standalone.Classifier:
        model = self.model()
        try:
            return standalone.Classifier(self.description, model)
        except Exception as error:  # runtimes raise types of their own
            raise InputError(f"The model in {self.path} cannot be loaded: {error}") from None
