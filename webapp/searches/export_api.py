"""The API's part for a model's files."""

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.export.spec import Exported
from search_engine.schema import Spec
from webapp.api import AnyFile
from webapp.searches import exports
from webapp.searches.trained_models import Model, find_model


class ExportStatus(Spec):
    status: str
    error: str
    result: Exported | None


def export_status(model: Model) -> ExportStatus | None:
    if not (job := exports.export_job(model)):
        return None
    return ExportStatus(status="failed" if job.failure else job.status, error=job.failure, result=exports.exported(job))


class ExportActions:
    """Mixed into the view set of models."""

    @extend_schema(request=None, responses={202: ExportStatus})
    @action(["POST"], detail=True)
    def export(self, request: Request, search_id: int, number: int) -> Response:
        """Make its files. They can be downloaded once `export.status` is `done`."""
        model = find_model(request, search_id, number)
        job = exports.request_export(model)
        return Response(ExportStatus(status=job.status, error="", result=exports.exported(job)).plain(), 202)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyFile)
    def file(self, request: Request, search_id: int, number: int) -> HttpResponse:
        return exports.download_file(find_model(request, search_id, number), whole_bundle=False)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyFile)
    def bundle(self, request: Request, search_id: int, number: int) -> HttpResponse:
        return exports.download_file(find_model(request, search_id, number), whole_bundle=True)
