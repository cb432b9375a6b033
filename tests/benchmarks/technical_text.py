"""Technical text in bulk, without a download: the comments and docstrings of installed code."""

import re
import sysconfig
from pathlib import Path

_PROSE = re.compile(r'"""(.*?)"""|((?:^ *#[^\n]*\n)+)', re.DOTALL | re.MULTILINE)
_BOUNDARY = re.compile(r"\n[ #]*\n")
_SHORTEST, _LONGEST = 50, 300


def technical_sentences():
    """Distinct short paragraphs, always in the same order."""
    seen = set()
    for folder in ("purelib", "stdlib"):
        root = Path(sysconfig.get_path(folder))
        for file in sorted(root.rglob("*.py")):
            if "site-packages" in file.relative_to(root).parts:
                continue
            for docstring, comment in _PROSE.findall(file.read_text(errors="replace")):
                for paragraph in _BOUNDARY.split(docstring or comment.replace("#", "")):
                    text = " ".join(paragraph.split())[:_LONGEST]
                    if len(text) >= _SHORTEST and text not in seen:
                        seen.add(text)
                        yield text
