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
_MOST_TRAINERS_A_GPU, _GPU_BYTES_A_TRAINER = 4, 11 << 30


def usable_cores() -> int:
    """Cores that this process may use, within a container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _gpu_memories() -> list[int]:
    if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():
        return []
    # Asked in a child process, so that the caller does not have to import torch.
    gpus = "range(c.device_count() if c.is_available() else 0)"
    ask = f"import torch.cuda as c; print(*(c.get_device_properties(n).total_memory for n in {gpus}))"
    return list(map(int, subprocess.check_output([sys.executable, "-c", ask], text=True).split()))


def trainers_a_gpu(memory_bytes: int, gpus: int) -> int:
    return max(1, min(_MOST_TRAINERS_A_GPU, memory_bytes // _GPU_BYTES_A_TRAINER, usable_cores() // gpus))


def trainer_devices(count: int | None = None) -> list[str]:
    """A torch device for each trainer process. Without a GPU there is one for each core, up to eight.

    A large GPU gets several, so that it trains one network while another is being set up or scored.
    """
    if memories := _gpu_memories():
        each = trainers_a_gpu(min(memories), len(memories))
        return [f"cuda:{number % len(memories)}" for number in range(count or each * len(memories))]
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
