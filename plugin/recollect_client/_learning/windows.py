"""Cut a session's passages into the windows that a host reads, and estimate what they cost."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from recollect_client._text import clip

# The kinds of passage that are sent whole. The others are results, and are clipped.
WORDS = ("prompt", "reply")
RESULT_CHARACTERS = 800
_WINDOW_BYTES = 48_000
# On the safe side for English, and about right for code and for other scripts.
_BYTES_A_TOKEN = 3
# The instruction, the host's own preamble and the answer.
_TOKENS_A_CALL = 2500
_FRAME_BYTES = 30
_LABELS = {"prompt": "user", "reply": "agent"}

Passage = dict[str, Any]


class Window(NamedTuple):
    passages: list[Passage]

    @property
    def end(self) -> int:
        """The position at which the next window begins."""
        return int(self.passages[-1]["position"]) + 1

    @property
    def has_words(self) -> bool:
        return any(passage["kind"] in WORDS for passage in self.passages)

    @property
    def material(self) -> str:
        """One JSON object a line, so that no text can pass for another's or for an instruction."""
        return "".join(map(_line_of, self.passages))

    @property
    def tokens(self) -> int:
        return _TOKENS_A_CALL + len(self.material.encode()) // _BYTES_A_TOKEN

    def time_of(self, quotes: list[str]) -> str:
        """Return when the last of the quotes was first said, or else when the window ends."""
        texts = [" ".join(passage["text"].split()) for passage in self.passages]
        places = [
            next((n for n, text in enumerate(texts) if " ".join(quote.split()) in text), -1)
            for quote in quotes
        ]
        return str(self.passages[max(places, default=-1)]["at"])


def windows_of(passages: Iterable[Passage]) -> Iterator[Window]:
    """Leave out outside content, and cut between turns unless one fills half a window."""
    window: list[Passage] = []
    sizes: list[int] = []
    for passage in passages:
        if passage["origin"] == "outside":
            continue
        size = len(_line_of(passage).encode())
        while window and sum(sizes) + size > _WINDOW_BYTES:
            starts = [n for n, each in enumerate([*window, passage]) if each["kind"] == "prompt"]
            cut = max(starts, default=0)
            cut = cut if sum(sizes[:cut]) >= _WINDOW_BYTES // 2 else len(window)
            yield Window(window[:cut])
            window, sizes = window[cut:], sizes[cut:]
        window.append(passage)
        sizes.append(size)
    if window:
        yield Window(window)


def estimate_tokens(size: int, passages: int) -> int:
    """Estimate the cost of so many passages, of `size` bytes in all."""
    size += passages * _FRAME_BYTES
    return math.ceil(size / _WINDOW_BYTES) * _TOKENS_A_CALL + size // _BYTES_A_TOKEN


def _line_of(passage: Passage) -> str:
    kind, text = passage["kind"], passage["text"]
    fields = {_LABELS.get(kind, kind): text if kind in WORDS else clip(text, RESULT_CHARACTERS)}
    if passage["succeeded"] is False:
        fields["failed"] = True
    return json.dumps(fields, ensure_ascii=False) + "\n"
