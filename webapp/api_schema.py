"""The OpenAPI schema's parts that hold for every route, and the parser that holds bodies to the schema's types."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from rest_framework.parsers import JSONParser

from search_engine.errors import FieldErrors

_ERRORS = {
    "400": "Bad input. The keys are the fields at fault.",
    "401": "The token is missing or unknown.",
    "403": "Only the owner or an administrator may do this.",
    "404": "There is no such thing.",
}


def complete_schema(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    body = {"application/json": {"schema": {"type": "object"}}}
    for operation in (operation for methods in result["paths"].values() for operation in methods.values()):
        operation["responses"] |= {status: {"description": text, "content": body} for status, text in _ERRORS.items()}
        for parameter in operation.get("parameters", ()):
            if parameter["name"] in ("page", "page_size"):
                parameter["schema"] = {"type": "integer", "minimum": 1}
            elif parameter["in"] == "path":
                parameter["schema"] = {"type": "integer", "minimum": 0}
    return result


@cache
def _body_checks() -> list[tuple[str, re.Pattern[str], Draft202012Validator]]:
    from drf_spectacular.generators import SchemaGenerator  # DRF loads this module while it loads its views

    schema = SchemaGenerator().get_schema(public=True)
    return [
        (
            method.upper(),
            re.compile(re.sub(r"\{\w+\}", "[^/]+", path)),
            Draft202012Validator({**content["schema"], "components": schema["components"]}),
        )
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
        if (content := operation.get("requestBody", {}).get("content", {}).get("application/json"))
    ]


def _mistyped(error: ValidationError) -> Iterator[ValidationError]:
    """A union is mistyped only if each of its branches is. Other faults get better words further in."""
    if error.validator == "type":
        yield error
    branches = [
        [fault for problem in problems for fault in _mistyped(problem)]
        for _, problems in groupby(error.context or (), lambda problem: problem.relative_schema_path[0])
    ]
    if branches and all(branches):
        yield from max(branches, key=lambda faults: len(faults[0].absolute_path))


class TypedJson(JSONParser):
    """Specs and serialisers turn `true` into 1 and "no" into false, as forms and YAML need. JSON has no such need."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        content, request = super().parse(stream, media_type, parser_context), parser_context["request"]
        problems = [
            (".".join(map(str, fault.absolute_path)), f"it must be of the type {fault.validator_value}")
            for method, path, check in _body_checks()
            if method == request.method and path.fullmatch(request.path_info)
            for error in check.iter_errors(content)
            for fault in _mistyped(error)
        ]
        if problems:
            raise FieldErrors(problems)
        return content
