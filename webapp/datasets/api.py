from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.datasets.audit import Skipped
from search_engine.datasets.dataset import SPLITS, DatasetInfo
from webapp.accounts.access import user_of
from webapp.api import AnyFile, page_of, paged, spec_field
from webapp.api_schema import TypedJson
from webapp.datasets import actions
from webapp.datasets.audit import GROUPS, AuditSummary, AuditView, DatasetImage, ImageGroup
from webapp.datasets.importing import add_dataset, check_upload
from webapp.datasets.models import Dataset
from webapp.datasets.thumbnails import thumbnail

_PAGING = [OpenApiParameter("page", int), OpenApiParameter("page_size", int)]


class DatasetSerializer(serializers.ModelSerializer):
    info = spec_field(DatasetInfo, source="imported", allow_null=True)

    class Meta:
        model = Dataset
        fields = ["id", "name", "is_sample", "status", "error", "info", "created_at"]


class NewDatasetSerializer(serializers.Serializer):
    name = serializers.CharField(required=False, allow_blank=True, max_length=200)
    file = serializers.FileField(required=False)
    path = serializers.CharField(required=False, max_length=4000, help_text="On the server; for administrators only.")


class _Switch(serializers.BooleanField):
    default_empty_html = serializers.empty  # a form that leaves it out does not mean "off"


class DatasetChangeSerializer(serializers.Serializer):
    mirror = _Switch(help_text="Whether training may flip images left to right.")


class DatasetViewSet(viewsets.ReadOnlyModelViewSet):
    queryset = Dataset.objects.all()
    serializer_class = DatasetSerializer
    parser_classes = [parsers.MultiPartParser, TypedJson]
    lookup_value_regex = "[0-9]{1,18}"

    def initial(self, request: Request, *arguments: Any, **named: Any) -> None:
        check_upload(request)  # first, as a session's CSRF check reads the whole body
        super().initial(request, *arguments, **named)

    @extend_schema(request=NewDatasetSerializer, responses={201: DatasetSerializer})
    def create(self, request: Request) -> Response:
        """Upload an archive, or name a path on the server. The import then runs in the background."""
        given = NewDatasetSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        return Response(DatasetSerializer(add_dataset(user_of(request), **given.validated_data)).data, 201)

    @extend_schema(request=DatasetChangeSerializer, responses=DatasetSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Turn mirroring on or off, for searches started from now on."""
        dataset, given = self.get_object(), DatasetChangeSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        actions.set_mirror(user_of(request), dataset, given.validated_data["mirror"])
        return Response(DatasetSerializer(dataset).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a dataset that no search uses."""
        actions.delete(user_of(request), self.get_object())
        return Response(status=204)

    @extend_schema(responses=AuditSummary)
    @action(detail=True)
    def audit(self, request: Request, pk: str) -> Response:
        """What the import found, in counts and sentences."""
        return Response(AuditView(self.get_object()).summary().plain())

    @extend_schema(parameters=_PAGING, responses=page_of(Skipped))
    @action(detail=True)
    def skipped(self, request: Request, pk: str) -> Response:
        """The files and rows that were left out, each with the reason."""
        return paged(self, AuditView(self.get_object()).data.audit.skipped)

    @extend_schema(
        parameters=[OpenApiParameter("kind", enum=GROUPS, default="duplicates"), *_PAGING],
        responses=page_of(ImageGroup),
    )
    @action(detail=True)
    def duplicates(self, request: Request, pk: str) -> Response:
        """Groups of copies: all, those with conflicting labels, or those that leak between splits."""
        if (kind := request.query_params.get("kind", "duplicates")) not in GROUPS:
            raise serializers.ValidationError({"kind": [f"It must be one of {', '.join(GROUPS)}."]})
        return paged(self, AuditView(self.get_object()).groups(kind))

    @extend_schema(
        operation_id="datasets_images_list",
        parameters=[OpenApiParameter("label"), OpenApiParameter("split", enum=SPLITS), *_PAGING],
        responses=page_of(DatasetImage),
    )
    @action(detail=True)
    def images(self, request: Request, pk: str) -> Response:
        """Each image's path, split, and label or boxes."""
        given = request.query_params
        return paged(self, AuditView(self.get_object()).images(given.get("label", ""), given.get("split", "")))

    @extend_schema(responses={(200, "image/*"): bytes})
    @action(detail=True, url_path="images/(?P<index>[0-9]{1,18})", content_negotiation_class=AnyFile)
    def image(self, request: Request, pk: str, index: str) -> HttpResponse:
        """One image, at the size at which it is kept."""
        return thumbnail(self.get_object(), int(index))
