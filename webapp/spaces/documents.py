"""Space and search files, as they are uploaded and downloaded."""

import json
from typing import Any, Literal, get_args

import yaml
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from search_engine.errors import InputError
from search_engine.schema import parse_document
from webapp.files import download

FileFormat = Literal["yaml", "json"]
FORMATS: tuple[FileFormat, ...] = get_args(FileFormat)
MAX_FILE_BYTES = 1_000_000


def read_upload(file: UploadedFile) -> dict[str, Any]:
    name, content = file.name or "The file", file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name} is too large: a space or search file has at most {MAX_FILE_BYTES:,} bytes.")
    return parse_document(content, name)


def download_document(document: dict[str, Any], title: str, file_format: FileFormat) -> HttpResponse:
    if file_format == "json":
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    return download(text, title, file_format, f"application/{file_format}")


class ExportQuerySerializer(serializers.Serializer):
    type = serializers.ChoiceField(FORMATS, default="yaml")


def format_asked(request: Request) -> FileFormat:
    query = ExportQuerySerializer(data=request.query_params.dict())
    query.is_valid(raise_exception=True)
    return query.validated_data["type"]


gives_document = extend_schema(
    parameters=[ExportQuerySerializer],
    responses={(200, f"application/{file_format}"): OpenApiTypes.OBJECT for file_format in FORMATS},
)
