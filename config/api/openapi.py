"""The OpenAPI document, built from the operations' Pydantic models."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe
from pydantic import BaseModel, json_schema
from pydantic_core import core_schema

from brains.core.actors import Surface
from config.registry import offered_on
from recollect_client import __version__
from runners import schemas as pairing

Json = dict[str, Any]
Mode = json_schema.JsonSchemaMode

_SLUG = {"name": "slug", "in": "path", "required": True, "schema": {"type": "string"}}
_PAIRING = (
    ("start", "Ask for a device code.", pairing.StartInput, pairing.StartOutput),
    ("poll", "Collect the token, once approved.", pairing.PollInput, pairing.PollOutput),
)


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorOutput(BaseModel):
    error: ErrorDetail


@login_not_required
@require_safe
def document(request: HttpRequest) -> JsonResponse:
    return JsonResponse(build_document())


@cache
def build_document() -> Json:
    operations = offered_on(Surface.REST).values()
    shapes = [(o.input, o.output) for o in operations] + [row[2:] for row in _PAIRING]
    models: list[tuple[type[BaseModel], Mode]] = [(ErrorOutput, "serialization")]
    for takes, gives in shapes:
        models += [(takes, "validation"), (gives, "serialization")]
    refs, definitions = json_schema.models_json_schema(
        models, ref_template="#/components/schemas/{model}", schema_generator=CompactSchema
    )

    def body(model: type[BaseModel], mode: Mode) -> Json:
        return {"content": {"application/json": {"schema": refs[model, mode]}}}

    def describe(name: str, summary: str, output: type[BaseModel], **more: Any) -> Json:
        responses = {
            "200": {"description": "Done.", **body(output, "serialization")},
            "4XX": {"description": "Refused.", **body(ErrorOutput, "serialization")},
            "503": {"description": "Try again later.", **body(ErrorOutput, "serialization")},
        }
        about = {"operationId": name, "summary": summary, "tags": [name.partition(".")[0]]}
        return {**about, "responses": responses, **more}

    paths: Json = {}
    for operation in operations:
        name, summary, output = operation.name, operation.summary, operation.output
        request = body(operation.input, "validation")
        item = {"parameters": [_SLUG], "post": describe(name, summary, output, requestBody=request)}
        if operation.reads_only:
            query = _query_parameters(definitions["$defs"][operation.input.__name__])
            item["get"] = describe(f"{name}.get", summary, output, parameters=query)
        paths[f"/api/brains/{{slug}}/{name.replace('.', '/')}"] = item
    for verb, summary, takes, gives in _PAIRING:
        request = body(takes, "validation")
        post = describe(f"pairing.{verb}", summary, gives, requestBody=request, security=[])
        paths[f"/api/pairing/{verb}"] = {"post": post}

    return {
        "openapi": "3.1.0",
        "info": {"title": "Recollect", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _query_parameters(schema: Json) -> list[Json]:
    required = schema.get("required", [])
    return [
        {"name": name, "in": "query", "required": name in required, "schema": field}
        for name, field in schema["properties"].items()
    ]


class CompactSchema(json_schema.GenerateJsonSchema):
    """Leaves out titles that only repeat a field's name, because agents pay for each token."""

    def get_defs_ref(self, core_mode_ref: json_schema.CoreModeRef) -> json_schema.DefsRef:
        """Name `Token.Kind` TokenKind, so that moving or adding a class renames no schema."""
        ref, mode = core_mode_ref
        path, _, identity = ref.partition(":")
        name = "".join(part for part in path.split(".") if not part.islower())
        return super().get_defs_ref((json_schema.CoreRef(f"{name}:{identity}"), mode))

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> json_schema.JsonSchemaValue:
        generated = super().default_schema(schema)
        if generated.get("default", ...) is None:
            del generated["default"]
        return generated
