"""A model: a search's network with one of its trainings."""

from dataclasses import dataclass

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from search_engine.errors import InputError
from search_engine.reports.view import Score
from search_engine.search.setup import Setup
from search_engine.training.spec import Trained
from webapp.jobs.models import Job
from webapp.searches.models import Candidate


@dataclass(frozen=True)
class Model:
    """`training` is one that a user started. Without it, the model is the search's own longest training."""

    candidate: Candidate
    training: Job | None = None

    def __str__(self) -> str:
        return f"{self.candidate} training {self.training.pk}" if self.training else str(self.candidate)

    @property
    def trained(self) -> Trained | None:
        if not self.training:
            return self.candidate.record.trained
        return Trained.parse(self.training.result) if self.training.result and not self.training.failure else None

    def with_weights(self) -> Trained:
        if not (trained := self.trained):
            raise InputError("This network has not been trained.")
        if not trained.weights:
            raise InputError("This trial's weights were discarded, since many others beat it. Train it again.")
        return trained

    @property
    def score(self) -> Score | None:
        return Score.of(self.trained) if self.trained else None

    @property
    def status(self) -> str:
        """Of its `training`."""
        if not (job := self.training):
            return ""
        return "failed" if job.failure else "paused" if job.paused and not job.result else job.status

    @property
    def setup(self) -> Setup:
        search = self.candidate.search
        assert search.dataset.info, "a search has candidates only once its data is read"
        return Setup(search.config, search.dataset.info)

    @property
    def query(self) -> str:
        """What every address of this model carries after its `?`."""
        return f"training={self.training.pk}" if self.training else ""

    @property
    def key(self) -> str:
        """Its name in a comparison's address."""
        return f"{self.candidate.search_id}-{self.candidate.number}" + (f"-{self.training.pk}" if self.training else "")

    def get_absolute_url(self) -> str:
        return f"{self.candidate.get_absolute_url()}?{self.query}".removesuffix("?")


def model_at(search_id: int, number: int, training: int | None = None) -> Model:
    candidates = Candidate.objects.select_related("search__dataset", "search__host").defer("search__strategy_state")
    candidate = get_object_or_404(candidates, search=search_id, number=number)
    if training is None:
        return Model(candidate)
    return Model(candidate, get_object_or_404(candidate.jobs, kind="train", search=None, pk=training))


def find_model(request: HttpRequest, search_id: int, number: int) -> Model:
    training = request.GET.get("training", "")
    if training and not (training.isdecimal() and len(training) <= 18):
        raise Http404("There is no such training.")
    return model_at(search_id, number, int(training) if training else None)
