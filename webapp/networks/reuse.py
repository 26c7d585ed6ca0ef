"""Work that one search has done is not done again for another."""

from typing import Any

from search_engine.architecture.network import build_graph
from search_engine.jobs import Job
from search_engine.latency.spec import Measured, MeasureJob
from search_engine.schema import Spec
from search_engine.training.spec import Trained, TrainJob
from webapp.hosts.models import Host
from webapp.networks.models import Measurement, Network, Training


def remember(job: Job, result: Spec, host: Host | None) -> None:
    if isinstance(job, MeasureJob) and isinstance(result, Measured) and host:
        network = Network.of(job.architecture)
        Measurement.objects.create(
            network=network, host=host, machine=host.machine, target=job.target.plain(), result=result.plain()
        )
    elif isinstance(job, TrainJob) and isinstance(result, Trained) and result.complete:
        defaults = {"network": Network.of(job.architecture), "result": result.plain()}
        Training.objects.get_or_create(key=job.key, defaults=defaults)


def known_result(job: Job, host: Host) -> dict[str, Any] | None:
    if isinstance(job, MeasureJob) and not job.thorough:
        same = Measurement.objects.filter(
            network=build_graph(job.architecture).key, host=host, machine=host.machine, target=job.target.plain()
        )
        result = same.order_by("-id").values_list("result", flat=True).first()
        return None if result and (result.get("conditions") or {}).get("disturbed") else result
    if isinstance(job, TrainJob):
        return Training.objects.filter(key=job.key).values_list("result", flat=True).first()
    return None
