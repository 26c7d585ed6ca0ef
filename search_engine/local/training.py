"""A final training with no server."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import save_file

from search_engine.datasets.dataset import DatasetInfo
from search_engine.datasets.importing import import_dataset
from search_engine.detection.design import fit_to_data, usual_input
from search_engine.errors import InputError
from search_engine.export.bundle import Bundle
from search_engine.export.networks import Opened, open_network
from search_engine.export.spec import Exported, ExportJob
from search_engine.jobs import Failed, Job, Result, run_job
from search_engine.latency.spec import Target
from search_engine.local.folder import OutputFolder
from search_engine.machine import trainer_devices, usable_cores
from search_engine.schema import digest, input_errors
from search_engine.store import Store
from search_engine.training.loop import prepare_process
from search_engine.training.recipes import make_recipe
from search_engine.training.spec import FurtherTraining, Teacher, Trained, TrainJob
from search_engine.workplace import Workplace


@dataclass(frozen=True)
class Start:
    """`network` is a preset, an architecture file or a bundle; `pretrained` asks for a preset's ImageNet weights."""

    network: str
    pretrained: bool = False
    teacher: Path | None = None
    resolution: tuple[int, int] | None = None


def _stored_weights(bundle: Bundle, store: Store, keep_classes: bool = True) -> str:
    of_a_class = re.compile(r"logits|classes\d+/output")
    weights = {name: value for name, value in bundle.weights().items() if keep_classes or not of_a_class.match(name)}
    name = f"given/{digest([bundle.description, keep_classes])}.safetensors"
    with store.writing(name) as path:
        save_file(weights, path)
    return name


def _job(start: Start, opened: Opened, asked: FurtherTraining, data: DatasetInfo, store: Store) -> TrainJob:
    network, bundle, preset = opened
    pretrained, parent, teacher = preset if start.pretrained else None, None, None
    if bundle:
        pretrained = bundle.description["provenance"].get("pretrained")
        if not asked.afresh:
            parent = _stored_weights(bundle, store, keep_classes=bundle.was_made_for(data))
    if start.teacher:
        taught = Bundle(start.teacher)
        if tuple(taught.description["labels"]) != data.classes:
            raise InputError(f"The teacher {start.teacher} was trained on other classes than the data has.")
        teacher = Teacher(architecture=taught.architecture(), weights=_stored_weights(taught, store))
    network = network.replace(resolution=start.resolution or usual_input(data, network))
    with input_errors():
        return TrainJob(
            architecture=fit_to_data(network, data),
            data=data,
            recipe=make_recipe(asked.recipe, data, pretrained=bool(pretrained)),
            epochs=asked.epochs,
            seed=asked.seed,
            parent=parent,
            pretrained=pretrained,
            teacher=teacher,
        )


def run_training(
    start: Start, asked: FurtherTraining, data_path: Path, out: Path, watch: Callable[[float], object]
) -> Exported:
    """Writes the bundle `best/` in `out`. Run again on the same folder, it goes on from its checkpoint."""
    if (out / "best").exists():
        raise InputError(f"{out} already has a model, which this training would replace. Give another --out.")
    opened = open_network(start.network)  # refused before the data is read
    if start.pretrained and not (opened.preset or opened.bundle):
        raise InputError(f"--pretrained is for presets, and {start.network} is not one.")
    folder = OutputFolder(out)
    job = _job(start, opened, asked, import_dataset(data_path, folder.store), folder.store)

    def report(done: float) -> bool:
        watch(done)
        return True

    def run(job: Job, place: Workplace) -> Result:
        if isinstance(result := run_job(job, place), Failed):
            raise InputError(result.reason)
        return result

    prepare_process(usable_cores())
    trained = run(job, Workplace(folder.store, "training", trainer_devices(1)[0], report=report))
    assert isinstance(trained, Trained)
    export = ExportJob(architecture=job.architecture, data=job.data, trained=trained, target=Target(), latency_ms=None)
    exported = run(export, Workplace(folder.store, "export"))
    assert isinstance(exported, Exported)
    folder.unpack(exported.bundle, "best")
    return exported
