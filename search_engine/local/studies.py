"""A study with no server: its searches run one after another, each in a folder of its own."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from search_engine.datasets.importing import import_dataset
from search_engine.errors import InputError
from search_engine.local.runner import run_search
from search_engine.search.machine import Search
from search_engine.store import FolderStore, replacing
from search_engine.studies.base import Run, Study
from search_engine.studies.html import report_html
from search_engine.studies.sections import Section

_MARK, _OUTPUTS = "study", ("report.html", "results.json")


def _claim(out: Path, store: FolderStore) -> None:
    if not store.exists(_MARK) and (taken := [name for name in _OUTPUTS if (out / name).exists()]):
        raise InputError(f"{out} already has {taken[0]}, which this study would replace. Give another --out.")
    with store.writing(_MARK) as path:
        path.touch()


def run_study(
    study: Study,
    data_path: Path,
    out: Path,
    watch: Callable[[str, Search, float], None] = lambda step, search, elapsed_s: None,
    trainers: int | None = None,
) -> list[Section]:
    """Run a study to its end, or go on with the one in `out`. Each search checks that its settings are the same."""
    store, runs = FolderStore(out / "work"), dict[str, Run]()
    _claim(out, store)
    data = import_dataset(data_path.resolve(), store)
    while step := study.next_step(data, {name: run.view for name, run in runs.items()}):
        name, config = step
        folder = out / f"{len(runs) + 1}-{re.sub(r'[^a-z0-9]+', '-', name.lower())}"
        if not (shared := folder / "work" / "datasets").is_symlink():
            shared.parent.mkdir(parents=True, exist_ok=True)
            shared.symlink_to(Path("../../work/datasets"))
        named = config.replace(name=f"{study.title}: {name}")
        view = run_search(named, data_path, folder, partial(watch, name), trainers=trainers, imported=data)
        if view.state.phase == "failed":
            raise InputError(f"{name}: {view.state.message}")
        runs[name] = Run(len(runs) + 1, view)
    sections = list(study.sections(runs))
    page = report_html(study.name or study.title, study.about, sections)
    results = json.dumps([section.model_dump(exclude={"figure"}) for section in sections], indent=2, ensure_ascii=False)
    for name, text in zip(_OUTPUTS, (page, results), strict=True):
        with replacing(out / name) as path:
            path.write_text(text, "utf-8")
    return sections
