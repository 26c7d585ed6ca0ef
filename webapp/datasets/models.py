from functools import cached_property

from django.db import models
from django.urls import reverse

from search_engine.datasets.dataset import DatasetInfo
from webapp.accounts.models import User


class Dataset(models.Model):
    """`source` is a path on the server, and `upload` a name in the store. `imported` is the engine's `DatasetInfo`."""

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(User, models.PROTECT, null=True)
    is_sample = models.BooleanField(default=False)
    source = models.TextField(blank=True)
    upload = models.TextField(blank=True)
    imported = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["is_sample"], condition=models.Q(is_sample=True), name="one_sample")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @cached_property
    def info(self) -> DatasetInfo | None:
        return DatasetInfo.parse(self.imported) if self.imported else None

    @cached_property
    def error(self) -> str:
        job = None if self.imported else self.jobs.order_by("id").last()
        return job.failure if job else ""

    @property
    def status(self) -> str:
        return "ready" if self.imported else "failed" if self.error else "importing"
