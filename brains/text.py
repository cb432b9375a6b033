import re

from recollect_client._redaction import OWN_TAGS, redact, strip_private

_CLOSING_TAG = re.compile(rf"</(?:private|{OWN_TAGS})\s*>", re.IGNORECASE)


def scrub_written(text: str) -> str:
    """Remove secrets and private spans from text that somebody chose to store.

    In capture, an unclosed `<private>` hides all that follows. A document may merely mention
    the tag, so here it hides nothing.
    """
    end = max((tag.end() for tag in _CLOSING_TAG.finditer(text)), default=0)
    return redact(strip_private(text[:end]) + text[end:])
