from collections.abc import Sequence
from dataclasses import dataclass

from memory.claims.evidence import Evidence
from memory.models import Claim, Passage

_SNIPPET_CHARACTERS = 200


@dataclass(frozen=True)
class Finding:
    """What a rule or a model saw in a source. It becomes a claim only through verification."""

    kind: Claim.Kind
    text: str
    evidence: Sequence[Evidence]
    applies_when: str = ""
    files: Sequence[str] = ()
    standing: bool = False
    personal: bool = False
    subject: str = ""
    predicate: str = ""
    value: str = ""

    @property
    def passages(self) -> list[Passage]:
        return [item.passage for item in self.evidence if item.passage]


def as_code(text: str, limit: int = _SNIPPET_CHARACTERS) -> str:
    text = " ".join(text.split())
    if len(text) > limit:
        text = (text[:limit].rpartition(" ")[0] or text[:limit]) + " …"
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def quote_from(passage: Passage, around: str = "", limit: int = 1200) -> Evidence:
    """A short passage whole; of a long one, the lines that lead up to `around`."""
    text = passage.text
    if len(text) <= limit:
        return Evidence(text, passage)
    end = text.rfind(around) + len(around) if around else 0
    # Cuts fall between words, so that erasing a word leaves no half of it behind.
    if end <= limit:
        return Evidence(text[: limit + 1].rsplit(maxsplit=1)[0], passage)
    excerpt = text[end - limit : end]
    whole_lines = excerpt.partition("\n")[2]
    return Evidence(
        whole_lines if around in whole_lines else excerpt.split(maxsplit=1)[-1], passage
    )
