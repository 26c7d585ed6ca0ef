"""The editor's feedback, for the page and the API."""

from pydantic import Field

from search_engine.datasets.dataset import DatasetInfo
from search_engine.errors import InputError
from search_engine.latency.spec import Target
from search_engine.reports.space_preview import MOST_ROUNDS, Preview, Subject, preview
from search_engine.schema import Name
from search_engine.strategies.reward import Cost
from webapp.datasets.models import Dataset
from webapp.hosts.models import Host
from webapp.spaces.designs import Design
from webapp.spaces.latency import fit_for


class PreviewQuestion(Design):
    """Without a dataset's id, networks have three channels and 1,000 classes. `target` is in the unit of `cost`.

    `host` is an id or a name; without one, the server's own machine.
    """

    dataset: int | None = None
    host: int | Name | None = None
    measure_on: Target = Target()
    cost: Cost = "latency_ms"
    target: float | None = Field(default=None, gt=0)
    rounds: int = Field(default=MOST_ROUNDS, ge=1, le=MOST_ROUNDS)


class PreviewAnswer(Preview):
    """Latency is predicted from `networks_timed` networks that took `timed_ms` on the `host`, if they are enough.

    Held out, nine in ten of them are predicted within the relative `latency_error`.
    """

    host: str
    networks_timed: int
    timed_ms: tuple[float, float] | None
    latency_error: float | None


def _data(dataset_id: int | None) -> DatasetInfo | None:
    if dataset_id is None:
        return None
    dataset = Dataset.objects.filter(pk=dataset_id).first()
    if not dataset or not dataset.info:
        raise InputError(f"There is no imported dataset {dataset_id}.", "dataset")
    return dataset.info


def answer(question: PreviewQuestion) -> PreviewAnswer:
    host = Host.named(question.host)
    fit = fit_for(question.measure_on, host)
    subject = Subject(question.searched, _data(question.dataset), fit.predictor)
    return PreviewAnswer(
        **dict(preview(subject, {question.cost: question.target}, question.rounds)),
        host=host.name,
        networks_timed=fit.networks,
        timed_ms=fit.measured_ms,
        latency_error=fit.predictor.error if fit.predictor else None,
    )
