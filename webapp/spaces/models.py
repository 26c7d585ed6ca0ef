from django.db import models
from django.urls import reverse

from search_engine.spaces.builtin import Space
from webapp.accounts.models import User
from webapp.spaces.designs import Design


class SavedSpace(models.Model):
    """`content` is a `Design`. A search takes a copy of `space`, so later changes leave it alone."""

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(User, models.PROTECT)
    content = models.JSONField()
    revision = models.PositiveIntegerField(default=1)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("space", args=[self.pk])

    @property
    def design(self) -> Design:
        return Design.parse(self.content).named(self.name)

    @property
    def space(self) -> Space:
        return self.design.searched
