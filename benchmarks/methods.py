"""The papers' studies on the sample: python -m benchmarks.methods MINUTES [STUDY...]

Each study gets lengths that take up to about MINUTES of one core. LLR-NAS, `auto` and `random` each get MINUTES of
processor time with no server, so that other programs cannot tilt it. Set ARCHSCOUT_HOME to keep the results.
"""

import math
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from search_engine.architecture.presets import PRESETS
from search_engine.backends.timm_weights import pretrained_weights
from search_engine.datasets.dataset import SAMPLE_PATH, DatasetInfo
from search_engine.datasets.importing import import_dataset
from search_engine.jobs import run_job
from search_engine.reports.view import Row, SearchView
from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search
from search_engine.store import FolderStore
from search_engine.studies import STUDIES
from search_engine.studies.base import Run
from search_engine.studies.html import report_html
from search_engine.studies.llr import LlrNas
from search_engine.studies.rank import intrinsic_rank
from search_engine.studies.sections import Section
from search_engine.workplace import Workplace
from tests.support.server import Server, wait_for


def settings(study: str, minutes: float) -> dict[str, Any]:
    own: dict[str, dict[str, Any]] = {
        "scaling": {"epochs": minutes / 2, "inherit": True, "target_ms": 0.2},
        "multipliers": {"epochs": minutes / 2},
        "blocks": {"widths": [32, 128], "batches": [1, 16]},
    }
    return own.get(study, {"trials": 32, "epochs": minutes / 8, "final_epochs": minutes})


def run(server: Server, study: str, minutes: float) -> None:
    began, given = time.monotonic(), settings(study, minutes)
    path = f"studies/{server.api('studies/', {'settings': {'study': study, **given}})['id']}/"
    wait_for(lambda: server.api(path)["status"] != "running", seconds=3600 * minutes, pause=3)
    ended = server.api(path)
    print(f"# {study}: {ended['status']} after {time.monotonic() - began:.0f} s, with {given}. {ended['message']}\n")
    for section in server.api(f"{path}results/")["sections"]:
        print(Section.parse(section).markdown(), end="\n\n", flush=True)


def _on_processor_time(config: SearchConfig, data: DatasetInfo, store: FolderStore) -> tuple[SearchView, float]:
    from search_engine.training.loop import prepare_process

    prepare_process(1)
    time.monotonic = time.process_time  # the trainer's paces and deadlines too
    search, tasks, began = Search(config, data), [], time.process_time()
    while tasks := tasks + search.ask(1, time.process_time() - began):
        task = tasks.pop(0)
        place = Workplace(store, f"{config.strategy}/{task.id}", deadline=began + (task.deadline_s or math.inf))
        search.tell(task.id, run_job(task.job, place), time.process_time() - began)
    return SearchView(search.config, search.state, list(map(Row.of, search.candidates))), time.process_time() - began


def llr_at_equal_time(folder: Path, minutes: float) -> None:
    study, store = LlrNas(minutes=minutes, against=("auto", "random")), FolderStore(folder)
    run_one = partial(_on_processor_time, data=(data := import_dataset(SAMPLE_PATH, store)), store=store)
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        name, timing = next(study.steps(data, {}))
        configs = dict(list(study.steps(data, {name: pool.submit(run_one, timing).result()[0]}))[1:])
        ended = dict(zip(configs, pool.map(run_one, configs.values()), strict=True))
    sections = list(study.sections({name: Run(at, view) for at, (name, (view, _)) in enumerate(ended.items())}))
    (folder / "report.html").write_text(report_html(study.title, study.about, sections), "utf-8")
    print(
        "# llr\n",
        *(f"{name}, in {took_s:.0f} s: {view.conclusion()}" for name, (view, took_s) in ended.items()),
        sep="\n",
    )
    print("", *(section.markdown() for section in sections), "", sep="\n\n", flush=True)


def rank_of_resnet() -> None:
    """On ImageNet's weights, since a short training says little of a kernel's rank."""
    print(intrinsic_rank(PRESETS["resnet-18"], pretrained_weights("resnet-18")).markdown())


if __name__ == "__main__":
    minutes, studies = float(sys.argv[1]), sys.argv[2:] or [*STUDIES, "rank"]
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(os.environ.get("ARCHSCOUT_HOME", temporary))
        if "llr" in studies:
            llr_at_equal_time(home / "llr", minutes)
        if served := [study for study in studies if study not in ("llr", "rank")]:
            with Server(home) as server:
                print(f"Watch at {server.link}", file=sys.stderr)
                for study in served:
                    run(server, study, minutes)
    if "rank" in studies:
        rank_of_resnet()
