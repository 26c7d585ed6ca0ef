from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from pydantic import Field
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.schema import Name, Spec
from webapp.accounts.access import check_can_change, user_of
from webapp.api import spec_field
from webapp.hosts import actions, attaching, reference
from webapp.hosts.machines import Machine
from webapp.hosts.models import Host, ReferenceTiming


class HostName(Spec):
    name: Name = Field(min_length=1, max_length=actions.LONGEST_NAME)


class ReferenceTimingSerializer(serializers.ModelSerializer):
    class Meta:
        model = ReferenceTiming
        fields = ["latency_ms", "created_at"]


class HostSerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True, allow_null=True)
    machine = serializers.SerializerMethodField()
    state = serializers.SerializerMethodField()
    waiting = serializers.SerializerMethodField(help_text="Measurements in its queue.")
    references = ReferenceTimingSerializer(many=True, read_only=True, help_text=f"Timings of {reference.TITLE}.")
    drift = serializers.SerializerMethodField(help_text="The latest of those over their median, less one.")

    class Meta:
        model = Host
        fields = ["id", "name", "owner", "is_local", "state", "waiting", "seen_at", "machine", "references", "drift"]

    @cached_property
    def _queues(self) -> dict[int, dict[str, int]]:
        return actions.queues()

    @extend_schema_field(type(spec_field(Machine))(allow_null=True))
    def get_machine(self, host: Host) -> dict[str, Any] | None:
        return machine.plain() if (machine := host.described) else None

    @extend_schema_field(serializers.ChoiceField(["idle", "timing", "offline", "new", "revoked"]))
    def get_state(self, host: Host) -> str:
        return actions.state(host, bool(self._queues.get(host.pk, {}).get("running")))

    def get_waiting(self, host: Host) -> int:
        return self._queues.get(host.pk, {}).get("waiting", 0)

    def get_drift(self, host: Host) -> float | None:
        return drift.latest if (drift := reference.drift_of(host)) else None


class AttachmentSerializer(serializers.Serializer):
    host = HostSerializer()
    token = serializers.CharField(help_text="Given only this once.")
    line = serializers.CharField(help_text="To paste on the host.")


def _attachment(request: Request, host: Host, token: str) -> Response:
    line = attaching.line_to_paste(request, token)
    return Response(AttachmentSerializer({"host": host, "token": token, "line": line}).data, 201)


class HostViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    """Machines that time models."""

    queryset = actions.hosts()
    serializer_class = HostSerializer

    @extend_schema(request=HostName, responses={201: AttachmentSerializer})
    def create(self, request: Request) -> Response:
        return _attachment(request, *actions.add(user_of(request), HostName.parse(request.data).name))

    @extend_schema(request=HostName)
    def update(self, request: Request, pk: str) -> Response:
        """Rename it."""
        user, host = user_of(request), self.get_object()
        check_can_change(user, host)  # before the body is judged
        return Response(HostSerializer(actions.rename(user, host, HostName.parse(request.data).name)).data)

    def perform_destroy(self, instance: Host) -> None:
        actions.delete(user_of(self.request), instance)

    @extend_schema(request=None, responses={201: AttachmentSerializer})
    @action(["POST"], detail=True)
    def token(self, request: Request, pk: str) -> Response:
        """A new token. The earlier one stops working."""
        host = self.get_object()
        return _attachment(request, host, actions.new_token(user_of(request), host))

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def revoke(self, request: Request, pk: str) -> Response:
        return Response(HostSerializer(actions.revoke(user_of(request), self.get_object())).data)
