"""What a machine is made of."""

from __future__ import annotations

import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path


def _printed(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    return ""


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace").strip("\0\n ")
    return ""


def processor() -> str:
    """A board such as a Raspberry Pi goes by the board's name."""
    named = re.search(r"^model name\s*: *(.+)", _read("/proc/cpuinfo"), re.MULTILINE)
    board = _read("/proc/device-tree/model")
    return board or (named[1] if named else _printed("sysctl", "-n", "machdep.cpu.brand_string")) or platform.machine()


def nvidia_gpus() -> list[str]:
    listed = _printed("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    return listed or (["Jetson GPU"] if Path("/etc/nv_tegra_release").exists() else [])


def accelerators() -> list[str]:
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    return ["Apple GPU and Neural Engine"] if apple else nvidia_gpus()
