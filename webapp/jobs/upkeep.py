"""What the control worker does by the clock."""

import math
import time

from webapp.jobs import queue, sharing
from webapp.jobs.models import SILENT_FOR
from webapp.searches.models import Search
from webapp.studies.actions import advance_studies

SWEEP_EVERY_S = 2.0
TIDY_EVERY_S = 60.0


class Sweeper:
    """Workers could send no heartbeat while Postgres was down or the machine slept, so they get time to return."""

    def __init__(self) -> None:
        self._swept = self._watching_since = -math.inf

    def __call__(self) -> None:
        patience_s = SILENT_FOR.total_seconds() / 2
        running = list(Search.objects.filter(status=Search.Status.RUNNING).values_list("id", flat=True))
        if time.time() - self._swept > patience_s:  # the wall clock, because the monotonic one sleeps too
            self._watching_since = time.time()
        self._swept = time.time()
        if self._swept - self._watching_since > patience_s:
            queue.sweep()
        queue.wake_idle_workers()
        sharing.make_way()
        for search_id in running:
            queue.wake_search(search_id)  # its clock moves on even when no job ends
        advance_studies()
