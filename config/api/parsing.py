import json
from collections.abc import Iterable, Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from brains.errors import Invalid, TooLarge
from recollect_client.text import clean_json


def read_json(stream: IO[bytes] | Any) -> Any:
    """Parse a request body, replacing the characters that PostgreSQL cannot store."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    body = stream.read(limit + 1)
    if len(body) > limit:
        raise TooLarge(f"The request is larger than {limit >> 20} MiB. Send it in parts.")
    try:
        return clean_json(json.loads(body.decode(json.detect_encoding(body), errors="replace")))
    except ValueError as error:
        raise Invalid(f"The request's body is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise Invalid("The request's JSON is nested too deeply. Flatten it.") from error


class JSONBodyParser(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        return read_json(stream)


class AlwaysJSON(BaseContentNegotiation):
    """The API speaks only JSON, so `curl -d` works without a Content-Type header."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
