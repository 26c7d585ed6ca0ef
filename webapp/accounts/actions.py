"""What the pages and the API do to users and tokens."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.http import HttpRequest
from django.urls import reverse

from search_engine.errors import InputError
from webapp.accounts.access import check_administrator, user_of
from webapp.accounts.models import SignInLink, Token, User, fingerprint


def _check(row: models.Model, field: str) -> None:
    try:
        row.full_clean(exclude=[other.name for other in row._meta.fields if other.name != field])
    except ValidationError as error:
        raise InputError(" ".join(error.messages), field) from None


def add_user(by: User, username: str, is_administrator: bool = False) -> User:
    """They have no password until they set one, and so need a link."""
    check_administrator(by)
    user = User(username=User.normalize_username(username), is_superuser=is_administrator)
    user.set_unusable_password()
    _check(user, "username")
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise InputError("Someone has just added a user with that name.", "username") from None
    return user


def sign_in_link(request: HttpRequest, user: User) -> str:
    """Replaces the user's earlier link."""
    check_administrator(user_of(request))
    if not user.is_active:
        raise InputError(f"{user} is deactivated, and cannot sign in.")
    path = reverse("welcome", args=[SignInLink.issue(user)])
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


@transaction.atomic
def change_user(by: User, user: User, is_administrator: bool | None = None, is_active: bool | None = None) -> User:
    check_administrator(by)
    # Locked, so that two administrators cannot remove each other at once.
    administrators = list(User.administrators().select_for_update())
    user.refresh_from_db()
    user.is_superuser = user.is_superuser if is_administrator is None else is_administrator
    user.is_active = user.is_active if is_active is None else is_active
    if administrators == [user] and not (user.is_superuser and user.is_active):
        raise InputError(f"{user} is the last administrator. Make another one first.")
    user.save(update_fields=["is_superuser", "is_active"])
    if not user.is_active:
        SignInLink.objects.filter(user=user).delete()
    return user


def make_token(user: User, name: str) -> tuple[Token, str]:
    """The token and its secret, which is not kept."""
    _check(Token(name=name), "name")
    secret = Token.issue(user, name)
    return user.tokens.get(fingerprint=fingerprint(secret)), secret
