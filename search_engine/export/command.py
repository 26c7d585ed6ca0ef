"""`archscout export`: a named network as a file, with no search behind it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors.numpy import save

from search_engine.architecture.network import build_graph
from search_engine.architecture.presets import PRESETS
from search_engine.backends.timm_weights import pretrained_weights
from search_engine.backends.weights import Weights
from search_engine.datasets.dataset import Dataset
from search_engine.errors import InputError
from search_engine.export.bundle import ARCHITECTURE
from search_engine.export.files import model_file
from search_engine.export.formats import file_suffix
from search_engine.export.int8 import quantise
from search_engine.export.networks import Opened, open_network
from search_engine.export.samples import Samples, real_samples, synthetic_samples
from search_engine.latency.spec import RUNTIME_OF, Target
from search_engine.store import FolderStore, replacing


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def _samples(opened: Opened, path: Path | None) -> Iterator[Samples]:
    from search_engine.datasets.importing import import_dataset

    if not path:
        yield synthetic_samples(build_graph(opened.architecture))
        return
    with tempfile.TemporaryDirectory() as folder:
        store = FolderStore(Path(folder))
        data = Dataset(import_dataset(path, store), store)
        labelled = bool(opened.bundle and opened.bundle.was_made_for(data.info))
        yield real_samples(build_graph(opened.architecture), data, labelled)


def _int8(
    opened: Opened, weights: Weights, target: Target, data: Path | None, allow_loss: bool
) -> tuple[bytes, list[str]]:
    bundle, metric = opened.bundle, opened.architecture.metric
    if bundle and not data and bundle.description.get("model") == f"model.{file_suffix(target)}":
        content, faithful = bundle.model(), bundle.description.get("faithful")
        notes = ["This is the bundle's own file, which was checked when the bundle was made."]
    else:
        with _samples(opened, data) as samples:
            made = quantise(
                opened.architecture, weights, target, samples, bundle.statistics() if bundle and not data else None
            )
        content, faithful, check = made.content, made.check.faithful, made.check
        notes = [
            f"On {len(samples.checks)} {'real' if data else 'synthetic'} images, the int8 file gives fp32's answer for "
            f"{check.agreement:.1%}, and its outputs are off by {check.error:.1%}.",
            *made.repairs,
        ]
        if len(samples.val):
            notes.append(f"Its validation {metric} changes by {-100 * check.val_loss:+.1f} points.")
        if not data:
            source = "the bundle's ranges" if bundle else "synthetic images, so it will do worse on photos"
            notes.append(f"It was calibrated on {source}. To calibrate and check it on real images, give --data.")
    if not faithful:
        notes.append(f"It may lose more than a point of {metric}.")
        if not allow_loss:
            raise InputError(" ".join([*notes, "Nothing was written: choose fp16, or give --allow-loss."]))
    return content, notes


def export_network(
    name: str, file_format: str, precision: str, out: Path, pretrained: bool, data: Path | None, allow_loss: bool
) -> list[str]:
    """Gives what the user should know about the file."""
    opened = open_network(name)
    if pretrained and name not in PRESETS:
        raise InputError(f"--pretrained is for presets of classifiers, and {name} is not one.")
    weights = pretrained_weights(name) if pretrained else opened.bundle.weights() if opened.bundle else None
    if data and not (weights and precision == "int8"):
        raise InputError("--data is for calibration: it needs --precision int8, and a bundle or --pretrained.")
    if file_format == "safetensors":
        if not weights or precision != "fp32":
            raise InputError("safetensors holds trained fp32 weights: it needs a bundle or --pretrained, and fp32.")
        _write(out, save(weights))
        _write(
            beside := out.with_name(f"{out.stem}.{ARCHITECTURE}"),
            opened.architecture.model_dump_json(indent=2).encode(),
        )
        return [f"Its architecture is in {beside}."]
    target = Target.parse({"runtime": RUNTIME_OF[file_format], "precision": precision})
    if weights and precision == "int8":
        content, notes = _int8(opened, weights, target, data, allow_loss)
    else:
        content = model_file(opened.architecture, weights, target)
        notes = [] if weights else [f"{out} has untrained weights: it can be timed, but recognises nothing."]
    _write(out, content)
    return notes
