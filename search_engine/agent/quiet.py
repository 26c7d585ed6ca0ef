"""A machine-wide lock that holds trainers between steps while a model is timed."""

from __future__ import annotations

import fcntl
import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

# A trainer that was suspended in mid-step keeps its lock but uses no processor, so timing goes ahead without it.
_LONGEST_STEP_S = 20.0


@contextmanager
def machine_file(name: str) -> Iterator[int]:
    """A file that all of this user's Archscout processes on the machine share."""
    path = Path(tempfile.gettempdir(), f"archscout-{os.getuid()}-{name}")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def working() -> Iterator[None]:
    """Wrap a short piece of heavy work, such as one training step."""
    with machine_file("work.lock") as work:
        # Workers queue at the gate. Without it their overlapping steps would keep the timer out for ever.
        with machine_file("gate.lock") as gate:
            fcntl.flock(gate, fcntl.LOCK_SH)
            fcntl.flock(work, fcntl.LOCK_SH)
        yield


@contextmanager
def quiet_machine() -> Iterator[None]:
    """Wait for the steps in progress to end, and let no other begin."""
    with ExitStack() as files:
        fcntl.flock(files.enter_context(machine_file("gate.lock")), fcntl.LOCK_EX)
        work = files.enter_context(machine_file("work.lock"))
        deadline = time.monotonic() + _LONGEST_STEP_S
        while time.monotonic() < deadline:
            try:
                fcntl.flock(work, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.001)
        yield
