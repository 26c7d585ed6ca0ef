from functools import cached_property

from django.db import models
from django.urls import reverse
from django.utils import timezone

from search_engine.search import records
from search_engine.search.config import SearchConfig
from webapp.accounts.models import User

# A running search is advanced every two seconds. A longer gap is downtime, which its budget is not charged for.
LONGEST_TICK_S = 6.0


class Search(models.Model):
    """`revision` rises with every change of its state or candidates. `best` is the recommended row."""

    class Status(models.TextChoices):
        RUNNING = "running"
        STOPPED = "stopped"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(User, models.PROTECT)
    dataset = models.ForeignKey("datasets.Dataset", models.PROTECT, related_name="searches")
    host = models.ForeignKey("hosts.Host", models.PROTECT)
    # The search whose network this one trains in an edited form.
    edit_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="edits")
    # What the user gave, and the same with its defaults written out once the data is known.
    asked = models.JSONField()
    settings = models.JSONField()
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    saved_state = models.JSONField(default=dict)
    # Apart from the rest of the state, because it can be large and pages never need it.
    strategy_state = models.JSONField(default=dict)
    trials_done = models.IntegerField(default=0)
    best = models.JSONField(null=True)
    revision = models.IntegerField(default=0)
    elapsed_s = models.FloatField(default=0)
    ticked_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "searches"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("search", args=[self.pk])

    @cached_property
    def config(self) -> SearchConfig:
        return SearchConfig.parse(self.settings)

    @cached_property
    def state(self) -> records.SearchState:
        return records.SearchState.model_validate(self.saved_state)

    def now_s(self) -> float:
        """How long it has run."""
        if self.status != self.Status.RUNNING:
            return self.elapsed_s
        return self.elapsed_s + min(max((timezone.now() - self.ticked_at).total_seconds(), 0), LONGEST_TICK_S)


class Candidate(models.Model):
    """The engine's record of one network in a search, as of the search's `revision`."""

    search = models.ForeignKey(Search, models.CASCADE, related_name="candidates")
    number = models.IntegerField()
    network = models.ForeignKey("networks.Network", models.PROTECT)
    saved = models.JSONField()
    revision = models.IntegerField()
    starred = models.BooleanField(default=False)
    note = models.CharField(max_length=2000, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["search", "number"], name="one_candidate_a_number")]
        indexes = [models.Index(fields=["search", "revision"])]

    def __str__(self) -> str:
        return f"{self.search.name} {self.record.name}"

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.search_id, self.number])

    @property
    def layer_jobs(self) -> models.QuerySet:
        """Those that time it cut off after each layer, the whole network last."""
        return self.jobs.filter(kind="measure", search=None).order_by("id")

    @property
    def peak_memory_mb(self) -> float | None:
        return self.layer_jobs.values_list("result__peak_memory_mb", flat=True).last()

    @cached_property
    def record(self) -> records.Candidate:
        return records.Candidate.model_validate(self.saved)
