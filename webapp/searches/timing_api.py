"""A search on other hosts, and the user's own models, in the API."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import mixins, parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.latency.spec import Measured, Target
from search_engine.reports.hosts import Agreement, agreements
from search_engine.schema import Name, Spec
from webapp.accounts.access import check_can_change, user_of
from webapp.api import page_of, paged, spec_field
from webapp.hosts.models import Host
from webapp.searches import own_models, reading, timings
from webapp.searches.models import OwnModel, Search, Timing


class NewTiming(Spec):
    """`host` is an id or a name. Without `measure_on`, networks are run as in the search."""

    host: int | Name
    measure_on: Target | None = None


class TimingProgress(Spec):
    """Counts of networks. `failure` is the first failure's reason."""

    timed: int
    waiting: int
    failed: int
    failure: str


class TimingSerializer(serializers.ModelSerializer):
    measure_on = spec_field(Target, source="target")
    title = serializers.CharField(source="__str__", read_only=True)
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Timing
        fields = ["id", "host", "measure_on", "title", "progress"]

    @extend_schema_field(type(spec_field(TimingProgress)))
    def get_progress(self, timing: Timing) -> dict[str, Any]:
        times = timings.times_of(timing)
        counts = {"timed": len(times.latencies_ms), "waiting": times.waiting, "failed": times.failed}
        return {**counts, "failure": times.failure}


class OwnModelSerializer(serializers.ModelSerializer):
    measured = serializers.SerializerMethodField()
    error = serializers.CharField(source="job.failure", read_only=True)
    host = serializers.IntegerField(source="job.host_id", read_only=True)

    class Meta:
        model = OwnModel
        fields = ["id", "name", "host", "timing", "val_accuracy", "measured", "error"]

    @extend_schema_field(type(spec_field(Measured))(allow_null=True))
    def get_measured(self, model: OwnModel) -> dict[str, Any] | None:
        return model.measured.plain() if model.measured else None


class NewOwnModelSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="One self-contained ONNX or TFLite file.")
    val_accuracy = serializers.FloatField(required=False, min_value=0, max_value=1, help_text="Plotted as given.")
    timing = serializers.IntegerField(required=False, help_text="Time it there, in place of on the search's host.")


@extend_schema(parameters=[OpenApiParameter("search_id", int, "path")])
class _OfSearch(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    lookup_value_regex = "[0-9]{1,18}"

    @property
    def search(self) -> Search:
        return reading.find_search(self.kwargs["search_id"])

    def search_to_change(self) -> Search:
        check_can_change(user_of(self.request), search := self.search)  # before the body is judged
        return search


class TimingViewSet(_OfSearch):
    """A search measured again. Its trials have those latencies with `?timing=ID`."""

    queryset = Timing.objects.none()  # tells the schema the model
    serializer_class = TimingSerializer

    def get_queryset(self) -> QuerySet[Timing]:
        return timings.timings_of(self.search)

    @extend_schema(request=NewTiming, responses={201: TimingSerializer})
    def create(self, request: Request, search_id: str) -> Response:
        search, given = self.search_to_change(), NewTiming.parse(request.data)
        target = given.measure_on or search.config.measure_on
        timing = timings.measure_again(user_of(request), search, Host.named(given.host), target)
        return Response(TimingSerializer(timing).data, 201)

    def perform_destroy(self, instance: Timing) -> None:
        timings.remove(user_of(self.request), instance)

    @extend_schema(responses=page_of(Agreement))
    @action(detail=False)
    def correlations(self, request: Request, search_id: str) -> Response:
        """Rank correlations between each two hosts, and of each with MACs."""
        return paged(self, agreements(timings.views_of(self.search)))


class OwnModelViewSet(_OfSearch):
    """Model files from elsewhere, timed for a search's plot."""

    queryset = OwnModel.objects.none()
    serializer_class = OwnModelSerializer
    parser_classes = [parsers.MultiPartParser]

    def get_queryset(self) -> QuerySet[OwnModel]:
        return own_models.own_models_of(self.search)

    @extend_schema(request=NewOwnModelSerializer, responses={201: OwnModelSerializer})
    def create(self, request: Request, search_id: str) -> Response:
        search, given = self.search_to_change(), NewOwnModelSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        timing = search.timing(given.validated_data.get("timing"))
        model = own_models.add(user_of(request), search, **{**given.validated_data, "timing": timing})
        return Response(OwnModelSerializer(model).data, 201)

    def perform_destroy(self, instance: OwnModel) -> None:
        own_models.remove(user_of(self.request), instance)
