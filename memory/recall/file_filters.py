"""Narrowing a recall to some files: their passages, and the claims that rest on them."""

import re

from django.db.models import Q

from memory.models import Anchor, Citation
from memory.recall.corpus import Corpus

_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def within_files(corpus: Corpus, path: str | None, extension: str | None) -> Corpus:
    patterns = [_path_pattern(path)] if path else []
    if extensions := re.findall(r"[^\s,*.][^\s,]*", extension or ""):
        patterns.append(rf"\.({'|'.join(map(re.escape, extensions))})$")
    if not patterns:
        return corpus

    def matches(field: str) -> Q:
        return Q(*((f"{field}__iregex", pattern) for pattern in patterns))

    citing = Citation.objects.filter(matches("source__path")).values("claim")
    anchored = Anchor.in_force.filter(matches("path")).values("claim")
    return corpus.narrowed(matches("source__path") | Q(claim__in=citing) | Q(claim__in=anchored))


def _path_pattern(path: str) -> str:
    """Whole steps, anywhere in the path: `docs` matches `shop/docs/a.md`, but not `docs2/a.md`."""
    glob = path.replace("\\", "/").removeprefix("./").rstrip("/")
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", glob))
    return f"(^|/){''.join(_WILDCARDS.get(part) or re.escape(part) for part in parts)}(/|$)"
