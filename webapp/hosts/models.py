import secrets
from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from search_engine.errors import InputError
from search_engine.latency.spec import PROVIDER_TITLES, RUNTIME_TITLES, Target
from webapp.accounts.models import User, fingerprint
from webapp.hosts.machines import Machine

# An agent calls every few seconds, even in a long measurement.
SILENT_FOR = timedelta(seconds=30)


class Host(models.Model):
    """`machine` is what its agent last reported, and `agent` that agent's own id. A revoked host has no fingerprint."""

    name = models.CharField(max_length=100, unique=True)
    owner = models.ForeignKey(User, models.PROTECT, null=True)
    is_local = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64, db_index=True)
    machine = models.JSONField(default=dict)
    agent = models.CharField(max_length=32, default="")
    seen_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-is_local", "id"]
        constraints = [
            models.UniqueConstraint(fields=["is_local"], condition=models.Q(is_local=True), name="one_local_host")
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def local(cls) -> "Host":
        return cls.objects.get_or_create(is_local=True, defaults={"name": "This machine"})[0]

    @classmethod
    def named(cls, given: object) -> "Host":
        """By its name or its id. None is the local host."""
        if given is None:
            return cls.local()
        hosts = list(cls.objects.all())
        by_id = [host for host in hosts if type(given) is int and host.pk == given]
        if found := by_id or [host for host in hosts if host.name == str(given).strip()]:
            return found[0]
        raise InputError(f"There is no host {given}. The Hosts page lists them.", "host")

    def title(self, target: Target) -> str:
        return f"{self}: {target}"

    def issue_token(self) -> str:
        """Any earlier one stops working."""
        secret = f"ash_{secrets.token_urlsafe(32)}"
        self.fingerprint, self.seen_at = fingerprint(secret), None
        self.save(update_fields=["fingerprint", "seen_at"])
        return secret

    @property
    def online(self) -> bool:
        return self.seen_at is not None and timezone.now() - self.seen_at < SILENT_FOR

    @property
    def revoked(self) -> bool:
        return not (self.fingerprint or self.is_local)

    @property
    def described(self) -> Machine | None:
        return Machine.parse(self.machine) if self.machine else None

    def check_can_time(self, target: Target) -> None:
        """One that has never called is taken on trust: its measurements wait, and fail if it cannot."""
        if self.revoked:
            raise InputError(f"{self} has no token. Make it a new one on the Hosts page.", "host")
        if (machine := self.described) and target.provider not in machine.providers_of(target.runtime):
            wanted = f"{RUNTIME_TITLES[target.runtime]} on {PROVIDER_TITLES[target.provider]}"
            raise InputError(f"{self} has no {wanted}. It has {'; '.join(machine.summaries) or 'no runtime'}.", "host")


class ReferenceTiming(models.Model):
    """The reference model's latency on a host, as its machine now is."""

    host = models.ForeignKey(Host, models.CASCADE, related_name="references")
    latency_ms = models.FloatField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.latency_ms} ms on host {self.host_id}"
