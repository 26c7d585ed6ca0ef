"""Repeated wrong passwords are slowed, by user name and from any address."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import ceil

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from webapp.accounts.models import PasswordTries, fingerprint

FREE_TRIES = 5
FIRST_WAIT_S, LONGEST_WAIT_S = 5, 15 * 60
_FORGOTTEN_AFTER = timedelta(days=1)


def _count_try(username: str) -> None:
    now = timezone.now()
    PasswordTries.objects.filter(last_at__lt=now - _FORGOTTEN_AFTER).delete()
    with transaction.atomic():
        tries = PasswordTries.objects.select_for_update().get_or_create(fingerprint=fingerprint(username))[0]
        if tries.count >= FREE_TRIES:
            wait_s = min(LONGEST_WAIT_S, FIRST_WAIT_S * 2 ** (tries.count - FREE_TRIES))
            if (left_s := ceil(wait_s - (now - tries.last_at).total_seconds())) > 0:
                left = f"{left_s} s" if left_s < 120 else f"{ceil(left_s / 60)} minutes"
                raise ValidationError(f"Too many wrong passwords. Try again in {left}.", code="slowed")
        tries.count, tries.last_at = tries.count + 1, now
        tries.save()


def forgive(username: str) -> None:
    PasswordTries.objects.filter(fingerprint=fingerprint(username)).delete()


@contextmanager
def password_try(username: str) -> Iterator[None]:
    """Around a check that raises for a wrong password. Counted first, so that tries made at once are all counted."""
    _count_try(username)
    yield
    forgive(username)
