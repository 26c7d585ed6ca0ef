"""What this machine can run at once."""

import ctypes
import math
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_cores() -> int:
    """Cores that this process may use, within a container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _cuda_devices() -> int:
    if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():
        return 0
    # Asked in a child process, so that the caller does not have to import torch.
    count = [sys.executable, "-c", "import torch; print(torch.cuda.device_count())"]
    return int(subprocess.run(count, capture_output=True, text=True, check=True).stdout)


def trainer_devices(count: int | None = None) -> list[str]:
    """A torch device for each trainer process: one for each GPU, or else one for each core, up to eight."""
    if gpus := _cuda_devices():
        return [f"cuda:{number % gpus}" for number in range(count or gpus)]
    return ["cpu"] * (count or min(usable_cores(), 8))


def end_with_parent(how: signal.Signals = signal.SIGKILL) -> None:
    """Have Linux signal this process when its parent dies, however that dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(how))


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's tensors back to the kernel, which zeroes them again for the next step."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def threads_each(trainers: int) -> int:
    return max(1, usable_cores() // trainers)
