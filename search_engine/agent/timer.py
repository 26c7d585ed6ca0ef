"""Runtimes live in a warm child process, so that a model that crashes or hangs one fails only its measurement."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Callable

# TensorRT takes minutes to build a large engine.
LIMIT_S = 600
_CHECK_EVERY_S = 5


def _describe() -> dict[str, Any]:
    from search_engine.agent.hardware import accelerators, processor
    from search_engine.agent.runtimes import installed

    runtimes = installed()
    return {
        "processor": processor(),
        "cores": os.cpu_count(),
        "accelerators": accelerators(),
        "runtimes": {name: version for name, (version, _) in runtimes.items()},
        "providers": {name: providers for name, (_, providers) in runtimes.items()},
    }


def _measure(model: bytes, job: dict[str, Any]) -> dict[str, Any]:
    from search_engine.agent.conditions import peak_memory_mb
    from search_engine.agent.runtimes import module_of
    from search_engine.agent.timing import time_model

    with suppress(ImportError):  # loading reports it
        import_module(module_of(job["target"]["runtime"]))
    before_mb = peak_memory_mb()
    result = time_model(model, job["target"], job["thorough"])
    return {**result, "peak_memory_mb": round(peak_memory_mb() - before_mb, 2)} if job.get("memory") else result


def _end_with(parent: BaseProcess) -> None:
    wait([parent.sentinel])
    os._exit(1)


def _serve(pipe: Connection, limit_s: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    with suppress(EOFError):
        while True:
            work, arguments = pipe.recv()
            signal.alarm(limit_s)  # unhandled, so the kernel ends even a process that is stuck in native code
            try:
                answer = work(*arguments)
            except Exception as error:  # runtimes raise types of their own
                answer = {"error": str(error) or type(error).__name__}
            signal.alarm(0)
            pipe.send(answer)


class Timer:
    """Each answer is a result, or else has an `error`."""

    def __init__(self, limit_s: int = LIMIT_S) -> None:
        self._limit_s = limit_s
        self._child: tuple[BaseProcess, Connection] | None = None

    def describe(self) -> dict[str, Any]:
        return self.call(_describe)

    def measure(self, model: bytes, job: dict[str, Any], wanted: Callable[[], bool] = lambda: True) -> dict[str, Any]:
        if job.get("memory"):
            self.close()  # a process's peak never falls
        answer = self.call(_measure, model, job, wanted=wanted)
        if "error" in answer:
            self.close()  # an error on a GPU can spoil all later work in its process
        return answer

    def call(self, work: Callable[..., Any], *arguments: Any, wanted: Callable[[], bool] = lambda: True) -> Any:
        """`wanted` is asked every few seconds whether to go on."""
        process, pipe = self._warm()
        try:
            pipe.send((work, arguments))
            while not pipe.poll(_CHECK_EVERY_S):
                if not wanted():
                    self.close()
                    return {"error": "The measurement was stopped."}
            return pipe.recv()
        except (EOFError, ConnectionError):
            process.join()
        status = process.exitcode or 0
        if status == -signal.SIGALRM:
            return {"error": f"The runtime did not finish with this model within {self._limit_s} s."}
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return {"error": f"The runtime crashed on this model, or ran out of memory ({cause})."}

    def _warm(self) -> tuple[BaseProcess, Connection]:
        if not (self._child and self._child[0].is_alive()):
            self.close()
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=(theirs, self._limit_s), daemon=True), ours
            self._child[0].start()
            theirs.close()
        return self._child

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            process.kill()
            process.join()
            pipe.close()
