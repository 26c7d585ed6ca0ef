"""What the pages and the API do to hosts."""

from django.db import IntegrityError, transaction
from django.db.models import Count, ProtectedError, Q, QuerySet

from search_engine.errors import InputError
from webapp.accounts.access import check_can_change
from webapp.accounts.models import User
from webapp.hosts.models import Host
from webapp.jobs import queue
from webapp.jobs.models import Job

LONGEST_NAME = 100


def hosts() -> QuerySet[Host]:
    return Host.objects.select_related("owner").prefetch_related("references")


def queues() -> dict[int, dict[str, int]]:
    """For each host that has any, its `waiting` and `running` measurements."""
    open_jobs = Job.objects.filter(queue.WANTED).exclude(host=None).exclude(status=Job.Status.DONE)
    rows = open_jobs.values_list("host").annotate(total=Count("id"), running=Count("id", filter=Q(status="running")))
    return {host: {"waiting": total - running, "running": running} for host, total, running in rows}


def state(host: Host, running: bool) -> str:
    if host.revoked:
        return "revoked"
    if host.online:
        return "timing" if running else "idle"
    return "offline" if host.machine else "new"


def _name(host: Host, name: str) -> Host:
    host.name = " ".join(name.split())
    if not 0 < len(host.name) <= LONGEST_NAME or any(character < " " for character in host.name):
        raise InputError(f"A host's name has from 1 to {LONGEST_NAME} printable characters.", "name")
    try:
        with transaction.atomic():
            host.save(update_fields=["name"] if host.pk else None)
    except IntegrityError:
        raise InputError(f"There is already a host named {host.name}.", "name") from None
    return host


def add(user: User, name: str) -> tuple[Host, str]:
    """The host and its token, which is not kept."""
    Host.local()  # so that its name is taken
    host = _name(Host(owner=user), name)
    return host, host.issue_token()


def rename(user: User, host: Host, name: str) -> Host:
    check_can_change(user, host)
    return _name(host, name)


def _check_attached(user: User, host: Host) -> None:
    check_can_change(user, host)
    if host.is_local:
        raise InputError("The server looks after its own machine's agent.", "host")


def new_token(user: User, host: Host) -> str:
    _check_attached(user, host)
    return host.issue_token()


def revoke(user: User, host: Host) -> Host:
    """Its measurements are kept, and those that are asked for wait for a new token."""
    _check_attached(user, host)
    host.fingerprint, host.seen_at = "", None
    host.save(update_fields=["fingerprint", "seen_at"])
    for job in Job.objects.filter(host=host, status=Job.Status.RUNNING):
        queue.hand_back(job)
    return host


def delete(user: User, host: Host) -> None:
    _check_attached(user, host)
    try:
        host.delete()
    except ProtectedError:
        raise InputError(f"{host} cannot be deleted while a search refers to it. Revoke its token.", "host") from None
