"""Everyone who is signed in can read. Only the owner or an administrator can change."""

from typing import Protocol, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from webapp.accounts.models import User


class Owned(Protocol):
    @property
    def owner_id(self) -> int | None: ...


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # the middleware and the API's permission let no one else through


def can_change(user: User, thing: Owned) -> bool:
    return user.is_superuser or thing.owner_id == user.pk


def check_can_change(user: User, thing: Owned) -> None:
    if not can_change(user, thing):
        raise PermissionDenied("Only its owner or an administrator can change this.")


def check_administrator(user: User) -> None:
    if not user.is_superuser:
        raise PermissionDenied("Only an administrator can do this.")
