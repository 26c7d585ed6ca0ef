"""Warm processes that run jobs."""

import multiprocessing
import signal
import time
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing.synchronize import Event

from search_engine.jobs import Job, Result, run_job
from search_engine.machine import end_with_parent, threads_each
from search_engine.store import Store
from search_engine.workplace import Workplace

_stop: Event


def _prepare(training_threads: int, stop: Event) -> None:
    global _stop
    _stop = stop
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent asks for a stop, so that a checkpoint is saved
    if training_threads:
        from search_engine.training.loop import prepare_process

        prepare_process(training_threads)


def _work(job: Job, store: Store, folder: str, device: str, deadline: float) -> Result:
    return run_job(job, Workplace(store, folder, device, deadline, lambda done: not _stop.is_set()))


class Pool:
    """A process for each device. Each is an executor of its own, so one that dies loses only its own job."""

    def __init__(self, devices: list[str], kinds: tuple[str, ...]) -> None:
        self.devices, self.kinds = devices, kinds
        self._context = multiprocessing.get_context("spawn")
        self._stop = self._context.Event()
        self._processes = [self._start() for _ in devices]
        self._busy: dict[Future[Result], int] = {}

    def _start(self) -> ProcessPoolExecutor:
        threads = threads_each(len(self.devices)) if "train" in self.kinds else 0
        process = ProcessPoolExecutor(1, self._context, _prepare, (threads, self._stop))
        process.submit(time.time)  # starts the process now, while the data is being read
        return process

    @property
    def has_room(self) -> bool:
        return len(self._busy) < len(self.devices)

    def submit(self, job: Job, store: Store, folder: str, deadline: float) -> Future[Result]:
        index = min(set(range(len(self.devices))) - set(self._busy.values()))
        work = partial(_work, job, store, folder, self.devices[index], deadline)
        try:
            future = self._processes[index].submit(work)
        except BrokenProcessPool:
            self._processes[index] = self._start()
            future = self._processes[index].submit(work)
        self._busy[future] = index
        return future

    def release(self, future: Future[Result]) -> None:
        del self._busy[future]

    def close(self) -> None:
        self._stop.set()
        for process in self._processes:
            process.shutdown(cancel_futures=True)
