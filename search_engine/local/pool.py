"""Warm trainer processes."""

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


def _prepare(threads: int, stop: Event) -> None:
    global _stop
    _stop = stop
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent asks for a stop, so that a checkpoint is saved
    from search_engine.training.loop import prepare_process

    prepare_process(threads)


def _work(job: Job, store: Store, folder: str, device: str, deadline: float) -> Result:
    return run_job(job, Workplace(store, folder, device, deadline, lambda done: not _stop.is_set()))


class TrainerPool:
    """Each trainer is a pool of one, so that a trainer that dies takes only its own job with it."""

    def __init__(self, devices: list[str]) -> None:
        self.devices = devices
        self._context = multiprocessing.get_context("spawn")
        self._stop = self._context.Event()
        self._trainers = [self._start() for _ in devices]
        self._busy: dict[Future[Result], int] = {}

    def _start(self) -> ProcessPoolExecutor:
        trainer = ProcessPoolExecutor(1, self._context, _prepare, (threads_each(len(self.devices)), self._stop))
        trainer.submit(time.time)  # starts the process now, while the data is being read
        return trainer

    @property
    def has_room(self) -> bool:
        return len(self._busy) < len(self.devices)

    def submit(self, job: Job, store: Store, folder: str, deadline: float) -> Future[Result]:
        index = min(set(range(len(self.devices))) - set(self._busy.values()))
        work = partial(_work, job, store, folder, self.devices[index], deadline)
        try:
            future = self._trainers[index].submit(work)
        except BrokenProcessPool:
            self._trainers[index] = self._start()
            future = self._trainers[index].submit(work)
        self._busy[future] = index
        return future

    def release(self, future: Future[Result]) -> None:
        del self._busy[future]

    def close(self) -> None:
        self._stop.set()
        for trainer in self._trainers:
            trainer.shutdown(cancel_futures=True)
