"""What an executor lends to a job."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from search_engine.store import Store


@dataclass(frozen=True)
class Workplace:
    """`folder` is the job's own in the store. `deadline` is on `time.monotonic`'s clock.

    `report` takes the share done, and answers whether to go on. `show` takes a training's curves.
    """

    store: Store
    folder: str
    device: str = "cpu"
    deadline: float = math.inf
    report: Callable[[float], bool] = lambda done: True
    attempt: int = 1
    show: Callable[[dict[str, Any]], None] = lambda curves: None

    def output(self, name: str) -> str:
        """Each attempt has its own files, so one that was given up for dead cannot replace the accepted one's."""
        return f"{self.folder}/{self.attempt}/{name}"
