from datetime import timedelta

from django.db import models
from django.utils import timezone

# An idle agent calls again within a few seconds, and a busy one when its measurement ends.
SILENT_FOR = timedelta(seconds=30)


class Host(models.Model):
    """`machine` is what its agent last reported: processor, cores and runtimes."""

    name = models.CharField(max_length=100)
    is_local = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64, db_index=True)
    machine = models.JSONField(default=dict)
    seen_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["is_local"], condition=models.Q(is_local=True), name="one_local_host")
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def local(cls) -> "Host":
        return cls.objects.get_or_create(is_local=True, defaults={"name": "This machine"})[0]

    @property
    def online(self) -> bool:
        return self.seen_at is not None and timezone.now() - self.seen_at < SILENT_FOR
