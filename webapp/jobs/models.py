import uuid
from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

HEARTBEAT_S = 1.0
SILENT_FOR = timedelta(seconds=20)


class Job(models.Model):
    """One piece of work. `attempt` counts its claims and fences their results; `deaths` counts those that were lost.

    A search's job has its `task` number there, and is `told` once the search has taken in the result.
    """

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"

    kind = models.CharField(max_length=16)
    payload = models.JSONField()
    search = models.ForeignKey("searches.Search", models.CASCADE, null=True, related_name="jobs")
    task = models.IntegerField(null=True)
    deadline_s = models.FloatField(null=True)
    candidate = models.ForeignKey("searches.Candidate", models.CASCADE, null=True, related_name="jobs")
    dataset = models.ForeignKey("datasets.Dataset", models.CASCADE, null=True, related_name="jobs")
    host = models.ForeignKey("hosts.Host", models.PROTECT, null=True)

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    attempt = models.IntegerField(default=0)
    deaths = models.IntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    # When it began to wait, while queued; its last heartbeat, while running.
    touched_at = models.DateTimeField(db_default=Now())
    progress = models.FloatField(default=0)
    curves = models.JSONField(default=dict)
    paused = models.BooleanField(default=False)
    result = models.JSONField(null=True)
    told = models.BooleanField(default=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["search", "task"], name="one_job_a_task")]
        indexes = [
            models.Index(fields=["status"], condition=~models.Q(status="done"), name="open_jobs"),
            models.Index(fields=["search"], condition=models.Q(told=False), name="untold_jobs"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"

    @property
    def failure(self) -> str:
        return self.result["reason"] if self.result and self.result["kind"] == "failed" else ""


class Deployment(models.Model):
    """The only row. `key` is also in the store, and `code` names what the server last ran."""

    key = models.UUIDField(default=uuid.uuid4)
    code = models.CharField(max_length=100)

    def __str__(self) -> str:
        return self.code


class Worker(models.Model):
    """`trouble` says why it had to hand its last job back, until one succeeds."""

    name = models.CharField(max_length=300, primary_key=True)
    queue = models.CharField(max_length=16)
    device = models.CharField(max_length=16, db_default="cpu")
    trouble = models.TextField(db_default="")
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def alive(cls) -> models.QuerySet["Worker"]:
        return cls.objects.filter(seen_at__gt=Now() - SILENT_FOR)
