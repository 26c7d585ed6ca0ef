"""The API's part for a model's files."""

from collections.abc import Mapping
from typing import get_args

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.errors import InputError
from search_engine.export.spec import Exported
from search_engine.latency.spec import Precision, Runtime, Target
from search_engine.schema import Spec
from webapp.api import AnyFile
from webapp.jobs.models import Job
from webapp.searches import exports
from webapp.searches.trained_models import Model, find_model

_VARIANT = [
    OpenApiParameter(name, str, enum=get_args(choices), description="The search's own, if left out.")
    for name, choices in (("runtime", Runtime), ("precision", Precision))
]


class ExportStatus(Spec):
    target: Target
    status: str
    error: str
    result: Exported | None

    @classmethod
    def of(cls, job: Job) -> "ExportStatus":
        status = "failed" if job.failure else job.status
        return cls(target=job.payload["target"], status=status, error=job.failure, result=exports.exported(job))


class ExportList(Spec):
    exports: list[ExportStatus]


def export_status(model: Model) -> ExportStatus | None:
    """For the search's own target."""
    job = exports.export_jobs(model).get(exports.target_of(model, {}))
    return ExportStatus.of(job) if job else None


def _download(request: Request, model: Model, whole_bundle: bool) -> HttpResponse:
    return exports.download_file(model, exports.target_of(model, request.query_params), whole_bundle)


class ExportActions:
    """Mixed into the view set of models."""

    @extend_schema(request=None, parameters=_VARIANT, responses={202: ExportStatus})
    @action(["POST"], detail=True)
    def export(self, request: Request, search_id: int, number: int) -> Response:
        """Make one of its files, unless that is made already. It can be downloaded once its `status` is `done`."""
        model = find_model(request, search_id, number)
        if not isinstance(request.data, Mapping):
            raise InputError("The body must hold keys and values.")
        asked = dict([*request.query_params.items(), *request.data.items()])
        if unknown := sorted(set(request.data) - {parameter.name for parameter in _VARIANT}):
            raise InputError("Only runtime and precision can be chosen.", unknown[0])
        return Response(ExportStatus.of(exports.request_export(model, exports.target_of(model, asked))).plain(), 202)

    @extend_schema(responses=ExportList)
    @action(detail=True, url_path="exports")
    def all_exports(self, request: Request, search_id: int, number: int) -> Response:
        """Each of its files that has been asked for."""
        jobs = exports.export_jobs(find_model(request, search_id, number)).values()
        return Response(ExportList(exports=[ExportStatus.of(job) for job in jobs]).plain())

    @extend_schema(parameters=_VARIANT, responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyFile)
    def file(self, request: Request, search_id: int, number: int) -> HttpResponse:
        return _download(request, find_model(request, search_id, number), whole_bundle=False)

    @extend_schema(parameters=_VARIANT, responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyFile)
    def bundle(self, request: Request, search_id: int, number: int) -> HttpResponse:
        return _download(request, find_model(request, search_id, number), whole_bundle=True)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyFile)
    def weights(self, request: Request, search_id: int, number: int) -> HttpResponse:
        """Safetensors, for the model's `architecture`."""
        return exports.download_weights(find_model(request, search_id, number))
