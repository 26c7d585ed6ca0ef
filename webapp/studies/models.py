from functools import cached_property

from django.db import models
from django.urls import reverse

from search_engine.studies import base, parse_study
from webapp.accounts.models import User
from webapp.searches.models import Search


class Study(models.Model):
    """Its results are its searches'. `message` says why it failed."""

    class Status(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(User, models.PROTECT)
    # Its searches protect these two. Without searches, a study holds nothing to keep.
    dataset = models.ForeignKey("datasets.Dataset", models.CASCADE)
    host = models.ForeignKey("hosts.Host", models.CASCADE)
    settings = models.JSONField()
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING, db_index=True)
    message = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    @cached_property
    def spec(self) -> base.Study:
        return parse_study(self.settings)

    @property
    def searches(self) -> dict[str, Search]:
        """By their steps' names, without those that have been deleted."""
        steps = self.steps.select_related("search__dataset", "search__host").defer("search__strategy_state")
        return {step.name: step.search for step in steps if step.search}


class Step(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="steps")
    name = models.CharField(max_length=100)
    search = models.OneToOneField(Search, models.SET_NULL, null=True, related_name="step")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_step_a_name")]

    def __str__(self) -> str:
        return self.name
