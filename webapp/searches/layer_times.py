"""Each layer's measured time: the network is timed cut off after each layer in turn, on the search's own target."""

from typing import NamedTuple

from django.db import transaction

from search_engine.architecture.network import LayerRow, layer_rows
from search_engine.errors import InputError
from search_engine.latency.spec import Measured, MeasureJob
from webapp.jobs import queue
from webapp.searches.models import Candidate


class TimedLayer(NamedTuple):
    layer: LayerRow
    time_ms: float | None


@transaction.atomic
def request_times(candidate: Candidate) -> None:
    """Anyone who can read a model may ask. Earlier times are replaced. The peak memory is measured too."""
    Candidate.objects.select_for_update(no_key=True).get(pk=candidate.pk)
    if not candidate.record.measured:
        raise InputError("This network has not been timed as a whole.")
    candidate.layer_jobs.delete()
    rows, target = layer_rows(candidate.record.architecture), candidate.search.config.measure_on
    for row in rows:
        job = MeasureJob(architecture=row.network_so_far, target=target, thorough=True, memory=row is rows[-1])
        queue.enqueue(job, candidate=candidate, host=candidate.search.host)


def timed_layers(candidate: Candidate) -> tuple[list[TimedLayer], bool]:
    """The layers, and whether their timing is still under way."""
    rows = layer_rows(candidate.record.architecture)
    jobs = list(candidate.layer_jobs.defer("payload"))
    if not jobs or any(job.failure or not job.result for job in jobs):
        return [TimedLayer(row, None) for row in rows], any(not job.result for job in jobs)
    ends = [Measured.parse(job.result).latency_ms for job in jobs]
    return [
        TimedLayer(row, max(0, end - start)) for row, start, end in zip(rows, [0, *ends], ends, strict=False)
    ], False
