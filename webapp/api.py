"""What every part of the API shares."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.utils import extend_schema_field
from pydantic import BaseModel, create_model
from rest_framework import exceptions, serializers, views
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from search_engine.errors import InputError
from search_engine.schema import Spec


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000

    def get_page_size(self, request: Request) -> int:
        asked = request.query_params.get("page_size", str(self.page_size))
        if not re.fullmatch("0*[1-9][0-9]{0,99}", asked):
            raise InputError("It must be a whole number, from 1 up.", "page_size")
        return min(int(asked), self.max_page_size)


def paged(view: Any, specs: Sequence[Spec]) -> Response:
    return view.get_paginated_response([spec.plain() for spec in view.paginate_queryset(specs) or ()])


@cache
def page_of(spec: Any) -> type[BaseModel]:
    """What `paged` answers, for the schema."""
    link: Any = (str | None, ...)
    return create_model(f"{spec.__name__}Page", count=(int, ...), next=link, previous=link, results=(list[spec], ...))


class AnyFile(DefaultContentNegotiation):
    """For downloads: whatever type the client accepts, errors are JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = exceptions.ValidationError(error.by_field())
    return views.exception_handler(error, context)


@login_not_required
@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "Not found."}, status=404)


def spec_field(spec: Any, **options: Any) -> serializers.JSONField:
    """A read-only field that holds one of the engine's specs, and is described by it in the schema."""
    field = extend_schema_field(spec)(type(f"{spec.__name__}Field", (serializers.JSONField,), {}))
    return field(read_only=True, **options)
