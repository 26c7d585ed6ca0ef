"""How large a dataset may be. Each limit is checked before the work that it bounds."""

import shutil
from pathlib import Path

from search_engine.errors import InputError

GB = 10**9
MAX_ARCHIVE_BYTES = 200 * GB
MAX_UNPACKED_BYTES = 400 * GB
MAX_FILE_BYTES = 1 * GB
MAX_FILES = 2_000_000
MAX_PIXELS = 250_000_000
MAX_CLASSES = 100_000


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"The dataset is too large: the limit is {limit:,} {what}.", "data")


def check_room(needed: int, folder: Path, what: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(f"There is no room for {what}: it takes {needed:,} bytes, and {free:,} are free.", "data")
