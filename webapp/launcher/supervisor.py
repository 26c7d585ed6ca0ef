"""Child processes that are restarted when they die, and that end when this process does."""

import json
import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from search_engine.errors import InputError
from search_engine.machine import end_with_parent
from search_engine.store import StoreUnavailable, replacing
from webapp.home import Home

_STOP_PATIENCE_S, _START_PATIENCE_S = 10, 120
_LARGEST_LOG_BYTES = 20_000_000


@dataclass
class Part:
    """`stop_signal` asks it to end. `orphan_signal` is what it gets if the supervisor is killed."""

    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    descriptors: tuple[int, ...] = ()


@dataclass
class _Running:
    part: Part
    process: psutil.Popen
    started: float
    pause_s: float


class Supervisor:
    def __init__(self, home: Home, slot: str = "") -> None:
        """Supervisors that share a home each have their own `slot`, which begins the names of their files."""
        self._home, self._prefix = home, slot and f"{slot}-"
        self._record = home.folder("run") / f"{self._prefix}processes.json"
        self._running: dict[str, _Running] = {}
        self._end_leftovers()

    def _end_leftovers(self) -> None:
        """Those of a supervisor that was killed. The start time tells them from strangers with a reused id."""
        leftovers = []
        for pid, created, stop_signal in json.loads(self._record.read_text()) if self._record.exists() else ():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if abs(process.create_time() - created) < 1:
                    process.send_signal(stop_signal)
                    leftovers.append(process)
        _wait_or_kill(leftovers)

    def log(self, name: str) -> Path:
        return self._home.folder("logs") / f"{self._prefix}{name}.log"

    def start(self, part: Part, pause_s: float = 0.5) -> None:
        log = self.log(part.name)
        if log.exists() and log.stat().st_size > _LARGEST_LOG_BYTES:
            log.replace(log.with_suffix(".old"))
        with log.open("ab") as output:
            process = psutil.Popen(
                part.command,
                env=os.environ | part.environment,
                cwd=self._home.folder("run"),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=part.descriptors,
                start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops the parts in order
                preexec_fn=lambda: end_with_parent(part.orphan_signal),
            )
        self._running[part.name] = _Running(part, process, time.monotonic(), pause_s)
        with suppress(StoreUnavailable), replacing(self._record) as path:  # a full disk must not end the server
            entries = [(r.process.pid, r.process.create_time(), r.part.stop_signal) for r in self._running.values()]
            path.write_text(json.dumps(entries))

    def wait_until(self, names: list[str], ready: Callable[[], bool]) -> None:
        give_up = time.monotonic() + _START_PATIENCE_S
        while not ready():
            dead = [name for name in names if self._running[name].process.poll() is not None]
            if dead or time.monotonic() > give_up:
                name = (dead or names)[0]
                tail = "\n".join(self.log(name).read_text(errors="replace").splitlines()[-8:])
                raise InputError(f"{name} did not start. The end of {self.log(name)}:\n{tail}")
            time.sleep(0.05)

    def restart_dead(self) -> None:
        for name, running in list(self._running.items()):
            lived_s = time.monotonic() - running.started
            # One that keeps dying is restarted ever more slowly.
            if running.process.poll() is not None and lived_s > running.pause_s:
                status = running.process.returncode
                logging.warning("%s ended with status %s; starting it again. See %s", name, status, self.log(name))
                self.start(running.part, 0.5 if lived_s > 60 else min(30, 2 * running.pause_s))

    def stop(self, names: list[str] | None = None) -> None:
        stopping = [self._running.pop(name) for name in list(self._running) if names is None or name in names]
        for running in stopping:
            with suppress(psutil.NoSuchProcess):
                running.process.send_signal(running.part.stop_signal)
        _wait_or_kill([running.process for running in stopping])
        for running in stopping:
            running.process.wait()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait_or_kill(processes: list[psutil.Process]) -> None:
    give_up = time.monotonic() + _STOP_PATIENCE_S
    while any(map(_is_alive, processes)) and time.monotonic() < give_up:
        time.sleep(0.02)
    for process in filter(_is_alive, processes):
        with suppress(psutil.NoSuchProcess):
            process.kill()
