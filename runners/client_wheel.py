"""Serve the client as a wheel, packed from the server's own copy, so no registry is needed."""

import base64
import hashlib
import io
import zipfile
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

import recollect_client

_STEM = f"recollect_client-{recollect_client.__version__}"
FILENAME = f"{_STEM}-py3-none-any.whl"

# A test keeps these equal to plugin/pyproject.toml, which an installed server does not have.
_REQUIREMENTS = (
    "argcomplete>=3.5",
    "chardet>=7.8",
    "keyring>=25",
    "tree-sitter>=0.25",
    *(f"tree-sitter-{name}>=0.23" for name in ("go", "javascript", "python", "rust", "typescript")),
    'hvac>=2.4; extra == "runner"',
    'mcp>=2.4,<3; extra == "runner"',
)
_DIST_INFO = {
    "METADATA": [
        "Metadata-Version: 2.4",
        "Name: recollect-client",
        f"Version: {recollect_client.__version__}",
        "License-Expression: Apache-2.0",
        "License-File: LICENSE",
        "Requires-Python: >=3.11",
        "Provides-Extra: runner",
        *(f"Requires-Dist: {requirement}" for requirement in _REQUIREMENTS),
    ],
    "WHEEL": [
        "Wheel-Version: 1.0",
        "Generator: recollect",
        "Root-Is-Purelib: true",
        "Tag: py3-none-any",
    ],
    "entry_points.txt": ["[console_scripts]", "recollect = recollect_client.cli:main"],
}


@login_not_required
@require_safe
def download(request: HttpRequest, filename: str) -> HttpResponse:
    if filename != FILENAME:
        raise Http404
    return HttpResponse(_wheel(), content_type="application/zip")


@cache
def _wheel() -> bytes:
    package = Path(recollect_client.__file__).parent
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.suffix in (".py", ".typed", ".md", ".js")
    }
    files |= {f"{_STEM}.dist-info/{name}": _text(lines) for name, lines in _DIST_INFO.items()}
    licence = distribution("recollect-server").read_text("licenses/LICENSE") or ""
    files[f"{_STEM}.dist-info/licenses/LICENSE"] = licence.encode()
    record = f"{_STEM}.dist-info/RECORD"
    rows = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.append(f"{name},sha256={digest},{len(data)}")
    files[record] = _text([*rows, f"{record},,"])
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            # A bare ZipInfo has a fixed date, so every web process serves the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _text(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
