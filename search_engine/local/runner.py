"""The command line's executor. Like the web app's, it runs jobs and saves results, and decides nothing."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from search_engine.datasets.dataset import SAMPLE_NAME, SAMPLE_PATH, DatasetInfo
from search_engine.datasets.importing import import_dataset
from search_engine.datasets.listing import is_image
from search_engine.datasets.sources import open_files
from search_engine.errors import InputError
from search_engine.jobs import MAX_ATTEMPTS, PROCESS_DIED, TRAINER_KINDS, Result, run_job
from search_engine.local.folder import OutputFolder, Saved
from search_engine.local.pool import Pool
from search_engine.machine import trainer_devices
from search_engine.reports.view import SearchView
from search_engine.schema import digest
from search_engine.search.config import SearchConfig
from search_engine.search.machine import Search
from search_engine.search.records import SearchState, Task
from search_engine.search.setup import Setup
from search_engine.workplace import Workplace

# Called about once a second with the search and the seconds that it has run.
Watcher = Callable[[Search, float], None]
_SAVE_CLOCK_EVERY_S = 5


class _Run:
    def __init__(self, saved: Saved, folder: OutputFolder, pools: tuple[Pool, Pool], started: float) -> None:
        self.saved, self.folder, self.pools = saved, folder, pools
        self.search = Search(saved.config, saved.data, saved.state, saved.candidates)
        self.zero = started - saved.elapsed_s
        self.waiting = deque(saved.state.open_tasks.values())
        self.running: dict[Future[Result], tuple[Pool, Task]] = {}
        self.deaths: Counter[int] = Counter()

    @property
    def now_s(self) -> float:
        return time.monotonic() - self.zero

    def deadline(self, task: Task) -> float:
        return self.zero + (task.deadline_s or math.inf)

    def save(self) -> None:
        self.saved.state, self.saved.elapsed_s = self.search.snapshot(), self.now_s
        self.saved.candidates = list(self.search.candidates)
        self.folder.write_models(self.saved)
        self.folder.save(self.saved)

    def turn(self) -> None:
        """Start what can start, then take in what has ended."""
        search, store = self.search, self.folder.store
        self.waiting.extend(search.ask(len(self.pools[0].devices), self.now_s))
        for pool, task in product(self.pools, list(self.waiting)):
            if task.job.kind in pool.kinds and pool.has_room:
                self.waiting.remove(task)
                self.running[pool.submit(task.job, store, f"jobs/{task.id}", self.deadline(task))] = pool, task
        # Timings run here: the other processes stand still for them anyway.
        if timing := next((task for task in self.waiting if task.step == "measure"), None):
            self.waiting.remove(timing)
            search.tell(timing.id, run_job(timing.job, Workplace(store, "")), self.now_s)
        ended = wait(self.running, 0 if timing else 1, FIRST_COMPLETED).done
        for future in ended:
            self.collect(future)
        if ended or self.now_s - self.saved.elapsed_s > _SAVE_CLOCK_EVERY_S:
            self.save()

    def collect(self, future: Future[Result]) -> None:
        pool, task = self.running.pop(future)
        pool.release(future)
        try:
            self.search.tell(task.id, future.result(), self.now_s)
        except BrokenProcessPool:
            self.deaths[task.id] += 1
            if self.deaths[task.id] < MAX_ATTEMPTS:
                self.waiting.appendleft(task)
            else:
                self.search.tell(task.id, PROCESS_DIED, self.now_s)


@contextmanager
def _alone_in(folder: OutputFolder) -> Iterator[None]:
    try:
        with FileLock(folder.store.scratch() / "lock", blocking=False):
            yield
    except Timeout:
        raise InputError(f"Another search is running in {folder.path}.") from None


def _stamp(data_path: Path) -> str:
    """Changes when images are added, removed or moved, and is had without reading them."""
    if not data_path.is_dir():
        return digest([data_path.name, data_path.stat().st_size])
    with open_files(data_path, data_path) as files:
        return digest([(file.path, file.size) for file in files if is_image(file)])


def _begin(config: SearchConfig, data_path: Path, folder: OutputFolder, imported: DatasetInfo | None) -> Saved:
    data = imported or import_dataset(data_path, folder.store)
    setup = Setup(config, data)
    return Saved(
        asked=config,
        data_stamp=_stamp(data_path),
        config=setup.config,
        data=data,
        state=SearchState(),
        candidates=[],
        elapsed_s=0,
    )


def run_search(
    config: SearchConfig,
    data_path: Path,
    out: Path,
    watch: Watcher = lambda search, elapsed_s: None,
    started: float | None = None,
    trainers: int | None = None,
    imported: DatasetInfo | None = None,
) -> SearchView:
    """Run a search to its end, or go on with the one in `out`. `started` is when its time began to count.

    `imported` is the data, if the folder's store holds it already.
    """
    started, data_path, folder = started or time.monotonic(), data_path.resolve(), OutputFolder(out)
    if not data_path.exists():
        raise InputError(f"There is no file or folder at {data_path}.", "data")
    with (
        _alone_in(folder),
        closing(Pool(trainer_devices(trainers), TRAINER_KINDS)) as training,
        closing(Pool(["cpu"], ("export",))) as exporting,
    ):
        saved = folder.load()
        if saved and saved.state.phase == "failed" and not any(c.trial for c in saved.candidates):
            saved = None  # nothing is lost by trying again, with a higher target say
        if saved and (saved.asked, saved.data_stamp) != (config, _stamp(data_path)):
            raise InputError(f"{out} holds a search with other settings or data. Repeat them, or give another --out.")
        run = _Run(saved or _begin(config, data_path, folder, imported), folder, (training, exporting), started)
        while not run.search.finished:
            run.turn()
            watch(run.search, run.now_s)
        run.save()
        if run.search.state.phase == "failed" and not any(c.trial_number for c in run.search.candidates):
            raise InputError(run.search.state.message)
        data_name = SAMPLE_NAME if data_path == SAMPLE_PATH.resolve() else data_path.name
        return folder.write_results(config.name or f"Search on {data_name}", run.search)
