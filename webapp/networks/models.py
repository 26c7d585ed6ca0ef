from django.db import models

from search_engine.architecture.cost import count
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture


class Network(models.Model):
    key = models.CharField(max_length=24, primary_key=True)
    architecture = models.JSONField()
    params = models.BigIntegerField()
    macs = models.BigIntegerField()

    def __str__(self) -> str:
        return self.key

    @classmethod
    def of(cls, architecture: Architecture) -> "Network":
        graph = build_graph(architecture)
        defaults = {"architecture": architecture.plain(), **count(graph.layers)._asdict()}
        return cls.objects.get_or_create(key=graph.key, defaults=defaults)[0]


class Measurement(models.Model):
    """Never changed. `result` holds the samples."""

    network = models.ForeignKey(Network, models.PROTECT)
    host = models.ForeignKey("hosts.Host", models.CASCADE)
    target = models.JSONField()
    # The host's processor and runtime versions then. A measurement is reused only while they are the same.
    machine = models.JSONField()
    result = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.network_id} on host {self.host_id}"


class Training(models.Model):
    """A complete training, never changed. Its key covers network, data, recipe, seed, length and parent weights."""

    key = models.CharField(max_length=24, primary_key=True)
    network = models.ForeignKey(Network, models.PROTECT)
    result = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.key
