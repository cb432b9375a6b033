import json
import math
from collections.abc import Iterable, Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from brains.errors import Invalid
from brains.limits import TOO_DEEP, check_extent
from config.api.body_limit import too_large
from recollect_client._text import clean_json


def read_json(stream: IO[bytes] | Any) -> Any:
    """Parse a request body, replacing the characters that PostgreSQL cannot store."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    body = stream.read(limit + 1)
    if len(body) > limit:
        raise too_large(limit)
    try:
        text = body.decode(json.detect_encoding(body), errors="replace")
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise Invalid(f"The request's body is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise Invalid(TOO_DEEP) from error
    check_extent(value)
    return clean_json(value)


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, which neither PostgreSQL nor an answer could hold."""
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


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
