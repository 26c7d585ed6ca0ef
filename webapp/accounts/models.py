import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

FIRST_ADMINISTRATOR = "admin"
LINK_LIFETIME = timedelta(days=1)


def fingerprint(secret: str) -> str:
    """Secrets are random and long, so a plain hash is enough to keep them out of the database."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class User(AbstractUser):
    """An administrator is a superuser."""

    @classmethod
    def first_administrator(cls, name: str = FIRST_ADMINISTRATOR) -> "User":
        """The oldest active administrator, made with this name and no password if there is none."""
        return cls.administrators().first() or cls.objects.create_superuser(name)

    @classmethod
    def administrators(cls) -> models.QuerySet["User"]:
        return cls.objects.filter(is_superuser=True, is_active=True).order_by("id")


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    fingerprint = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, user: User, name: str) -> str:
        secret = f"as_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, name=name, fingerprint=fingerprint(secret))
        return secret


class SignInLink(models.Model):
    """Works once. Without a user, it is for the first administrator."""

    user = models.ForeignKey(User, models.CASCADE, null=True)
    fingerprint = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Link for {self.user or 'the first administrator'}"

    @classmethod
    def issue(cls, user: User | None = None) -> str:
        secret = secrets.token_urlsafe(24)
        cls.objects.filter(user=user).delete()
        cls.objects.create(user=user, fingerprint=fingerprint(secret))
        return secret

    @classmethod
    def redeem(cls, secret: str) -> User | None:
        fresh = cls.objects.filter(fingerprint=fingerprint(secret), created_at__gt=timezone.now() - LINK_LIFETIME)
        link = fresh.first()
        if not link or not fresh.delete()[0]:  # of two requests at once, only one deletes it
            return None
        user = link.user or User.first_administrator()
        return user if user.is_active else None


class PasswordTries(models.Model):
    """Tries since the last right password. The name is hashed, as people type passwords into it by mistake."""

    fingerprint = models.CharField(max_length=64, primary_key=True)
    count = models.PositiveIntegerField(default=0)
    last_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"{self.count} tries"
