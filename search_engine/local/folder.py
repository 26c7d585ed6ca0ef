"""A search's output folder: its results, and under `work/` what an interrupted search needs to go on."""

import re
import zipfile
from pathlib import Path

from pydantic import BaseModel

from search_engine.datasets.dataset import DatasetInfo
from search_engine.errors import InputError
from search_engine.leftovers import JOB_FILE, JOBS, delete_files, unused
from search_engine.reports.html import report_html
from search_engine.reports.tables import write_trials
from search_engine.reports.view import Row, SearchView
from search_engine.schema import input_errors
from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search
from search_engine.search.records import Candidate, SearchState
from search_engine.store import FolderStore, replacing

_SAVED = "search.json"
_OUTPUTS = ("trials.csv", "report.html", "best", "finalists")


class Saved(BaseModel):
    """`asked` is what the user gave, and `config` the same with its defaults written out."""

    asked: SearchConfig
    data_stamp: str
    config: SearchConfig
    data: DatasetInfo
    state: SearchState
    candidates: list[Candidate]
    elapsed_s: float
    unpacked: dict[str, str] = {}


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = FolderStore(path / "work")

    def load(self) -> Saved | None:
        if self.store.exists(_SAVED):
            with input_errors():
                return Saved.model_validate_json(self.store.path(_SAVED).read_bytes())
        if taken := [name for name in _OUTPUTS if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} already has {taken[0]}, which this search would replace. Give another --out."
            )
        return None

    def save(self, saved: Saved) -> None:
        content = saved.model_dump_json()
        with self.store.writing(_SAVED) as path:
            path.write_text(content, "utf-8")
        if saved.state.phase == "done":  # nothing more is trained here, and a bundle has its model's weights
            unexported = (c.trained for c in saved.candidates if c.number in saved.state.finalists and not c.exported)
            used = {*saved.unpacked.values(), *(trained.weights for trained in unexported if trained)}
        else:
            used = {*re.findall(JOB_FILE, content), *(f"{JOBS}/{task}" for task in saved.state.open_tasks)}
        delete_files(self.store, unused(self.store.names(JOBS), used), used)

    def write_results(self, title: str, search: Search) -> SearchView:
        view = SearchView(search.config, search.state, [Row.of(candidate) for candidate in search.candidates])
        with replacing(self.path / "trials.csv") as path, path.open("w", encoding="utf-8", newline="") as output:
            write_trials(output, view)
        with replacing(self.path / "report.html") as path:
            path.write_text(report_html(title, view), "utf-8")
        return view

    def write_models(self, saved: Saved) -> None:
        """`best/` holds the baseline from when that is ready, and in the end the recommended model."""
        state, wanted = saved.state, {}
        for candidate in saved.candidates:
            if file := candidate.exported:
                early = candidate.label and state.phase == "explore" and file.faithful
                if early or candidate.number == state.recommended:
                    wanted["best"] = file.bundle
                elif state.phase == "done" and candidate.number in state.finalists:
                    wanted[f"finalists/trial-{candidate.trial_number}"] = file.bundle
        if state.phase == "done" and "best" not in wanted and (early_bundle := saved.unpacked.pop("best", None)):
            with zipfile.ZipFile(self.store.path(early_bundle)) as archive:
                for member in archive.namelist():  # nothing is recommended, so nothing may look as if it were
                    (self.path / "best" / member).unlink(missing_ok=True)
        for name, bundle in wanted.items():
            # What is there already is left alone: the user may have added to it.
            if saved.unpacked.get(name) != bundle or not (self.path / name).exists():
                self.unpack(bundle, name)
                saved.unpacked[name] = bundle

    def unpack(self, bundle: str, name: str) -> None:
        with zipfile.ZipFile(self.store.path(bundle)) as archive:
            for member in archive.namelist():
                with replacing(self.path / name / member) as path:
                    path.write_bytes(archive.read(member))
