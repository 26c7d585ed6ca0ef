from functools import cached_property, partial
from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone

from search_engine.errors import InputError
from search_engine.latency.spec import Measured, Target
from search_engine.search import records
from search_engine.search.config import SearchConfig
from webapp.accounts.models import User
from webapp.files import delete_file
from webapp.jobs.models import Job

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

    @property
    def timed_on(self) -> str:
        return self.host.title(self.config.measure_on)

    def timing(self, timing_id: int | None) -> "Timing | None":
        if timing_id is None:
            return None
        if not (timing := self.timings.select_related("host").filter(pk=timing_id).first()):
            raise InputError(f"This search has no timing {timing_id}.", "timing")
        return timing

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
    def layer_jobs(self) -> models.QuerySet[Job]:
        """Those that time it cut off after each layer, the whole network last."""
        return self.jobs.filter(kind="measure", search=None, timings=None).order_by("id")

    @property
    def peak_memory_mb(self) -> float | None:
        return self.layer_jobs.values_list("result__peak_memory_mb", flat=True).last()

    @cached_property
    def record(self) -> records.Candidate:
        return records.Candidate.model_validate(self.saved)


class Timing(models.Model):
    """A search's trained networks measured again on a host and target, by a job for each."""

    search = models.ForeignKey(Search, models.CASCADE, related_name="timings")
    host = models.ForeignKey("hosts.Host", models.PROTECT)
    target = models.JSONField()
    jobs = models.ManyToManyField(Job, related_name="timings")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.host.title(self.measure_on)

    @property
    def measure_on(self) -> Target:
        return Target.parse(self.target)


class OwnModel(models.Model):
    """A user's file, which its job names. Without a `timing`, it is timed on the search's own host."""

    search = models.ForeignKey(Search, models.CASCADE, related_name="own_models")
    timing = models.ForeignKey(Timing, models.CASCADE, null=True)
    name = models.CharField(max_length=200)
    val_accuracy = models.FloatField(null=True)
    job = models.OneToOneField(Job, models.DO_NOTHING)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def measure_on(self) -> Target:
        return Target.parse(self.job.payload["target"])

    @cached_property
    def measured(self) -> Measured | None:
        return Measured.parse(self.job.result) if self.job.result and not self.job.failure else None


@receiver(post_delete, sender=OwnModel)
def _free_file(instance: OwnModel, **_: Any) -> None:
    transaction.on_commit(partial(delete_file, instance.job.payload["file"]), robust=True)
    instance.job.delete()


class SavedSearch(models.Model):
    """A search's settings, kept to be started later, any number of times."""

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(User, models.PROTECT)
    dataset = models.ForeignKey("datasets.Dataset", models.SET_NULL, null=True, related_name="+")
    host = models.ForeignKey("hosts.Host", models.PROTECT, related_name="+")
    settings = models.JSONField()
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("saved-search", args=[self.pk])

    @property
    def config(self) -> SearchConfig:
        return SearchConfig.parse(self.settings)
