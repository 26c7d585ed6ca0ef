from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.reports.view import Row
from search_engine.search.config import SearchConfig
from search_engine.search.extension import Extension
from search_engine.search.records import Rung
from webapp.accounts.access import user_of
from webapp.api import AnyFile, page_of, paged, spec_field
from webapp.searches import actions, plans, reading
from webapp.searches.lens import Lens, notes_of
from webapp.searches.models import Search
from webapp.spaces.documents import format_asked, gives_document

LENS_PARAMETERS = [OpenApiParameter(name, schema) for name, schema in Lens.model_json_schema()["properties"].items()]


class ProgressSerializer(serializers.Serializer):
    activity = serializers.CharField()
    share = serializers.FloatField()
    elapsed_s = serializers.FloatField()
    left_s = serializers.FloatField(allow_null=True)


class SearchSerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    settings = spec_field(SearchConfig)
    recommended = spec_field(Row, source="best", allow_null=True)
    target = serializers.FloatField(source="state.target", read_only=True, allow_null=True)
    reachable = serializers.ListField(
        source="state.reachable", child=serializers.FloatField(), read_only=True, allow_null=True
    )
    message = serializers.CharField(source="state.message", read_only=True)
    rungs = serializers.SerializerMethodField()
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Search
        fields = [
            *(
                "id",
                "name",
                "owner",
                "dataset",
                "host",
                "edit_of",
                "status",
                "message",
                "progress",
                "trials_done",
                "target",
            ),
            *("reachable", "rungs", "recommended", "settings", "created_at"),
        ]

    @extend_schema_field(serializers.ListField(child=spec_field(Rung)))
    def get_rungs(self, search: Search) -> list[dict[str, Any]]:
        return [rung.plain() for rung in search.state.rungs]

    @extend_schema_field(ProgressSerializer)
    def get_progress(self, search: Search) -> dict[str, Any]:
        return asdict(reading.progress_of(search))


class SearchViewSet(viewsets.ReadOnlyModelViewSet):
    queryset = reading.searches()
    serializer_class = SearchSerializer

    @extend_schema(request=plans.NewSearch, responses={201: SearchSerializer})
    def create(self, request: Request) -> Response:
        """Start a search."""
        return Response(SearchSerializer(plans.start(user_of(request), plans.from_request(request.data))).data, 201)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def stop(self, request: Request, pk: str) -> Response:
        return Response(SearchSerializer(actions.stop(user_of(request), self.get_object())).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        return Response(SearchSerializer(actions.resume(user_of(request), self.get_object())).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return Response(SearchSerializer(actions.cancel(user_of(request), self.get_object())).data)

    @extend_schema(request=Extension)
    @action(["POST"], detail=True)
    def extend(self, request: Request, pk: str) -> Response:
        search = actions.extend(user_of(request), self.get_object(), Extension.parse(request.data))
        return Response(SearchSerializer(search).data)

    def destroy(self, request: Request, pk: str) -> Response:
        actions.delete(user_of(request), self.get_object())
        return Response(status=204)

    @extend_schema(responses=page_of(Row), parameters=LENS_PARAMETERS)
    @action(detail=True)
    def trials(self, request: Request, pk: str) -> Response:
        """The networks that it has trained: in the order that they began, or as the parameters rank and filter them."""
        search, lens = self.get_object(), Lens.of(request.query_params)
        view = lens.view(search)
        ranked = view.asked_reward or "sort" in lens.model_fields_set
        return paged(self, (lens if ranked else lens.replace(sort="trial")).trials(view, notes_of(search)))

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=True, content_negotiation_class=AnyFile)
    def csv(self, request: Request, pk: str) -> HttpResponse:
        return reading.trials_csv(self.get_object())

    @extend_schema(responses={(200, "text/html"): OpenApiTypes.STR})
    @action(detail=True, content_negotiation_class=AnyFile)
    def report(self, request: Request, pk: str) -> HttpResponse:
        return reading.report(self.get_object())

    @gives_document
    @action(detail=True, content_negotiation_class=AnyFile)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """Its settings, as a search file."""
        return plans.search_file(self.get_object(), format_asked(request))
