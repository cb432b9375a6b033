"""A prompt, cut into the separate things that its user says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memory.language.sentences import (
    is_question,
    is_supposition,
    sentence_spans,
    without_pasted_text,
)
from memory.learning import cues
from memory.models import Passage

_LONGEST = 1000
_WRAPPED_LINE = 50
_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|(?<!\w)'[^'\n]{8,}'(?!\w)")
_LIST_ITEM = re.compile(r"\s*\n[ \t]*(?:[-*•]|\d+[.)])[ \t]+([^\n]{1,300})(?![^\n])")
_CODE_BLOCK = re.compile(r"\s*```.{1,1500}?```", re.DOTALL)


@dataclass(frozen=True)
class Remark:
    """A sentence, or a part of a run-on one, without its lead-in."""

    prompt: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.prompt.text[self.start : self.end]

    @property
    def unquoted(self) -> str:
        """Words that the user only quotes, such as a label to write, are no cue."""
        return _QUOTED.sub("QUOTED", self.text)

    @property
    def is_for_now(self) -> bool:
        return bool(cues.FOR_NOW.search(self.unquoted))

    @property
    def is_firm(self) -> bool:
        text = self.unquoted
        return bool(text) and not (is_question(text) or is_supposition(text) or self.is_for_now)

    def after(self, skipped: int) -> "Remark":
        start = self.start + skipped
        lead_in = cues.LEAD_IN.match(self.prompt.text[start : self.end])
        return Remark(self.prompt, start + (lead_in.end() if lead_in else 0), self.end)

    def through(self, later: "Remark") -> "Remark":
        return Remark(self.prompt, self.start, later.end)

    def list_below(self) -> list["Remark"]:
        items: list[Remark] = []
        position = self.end
        while len(items) < 10 and (item := _LIST_ITEM.match(self.prompt.text, position)):
            items.append(Remark(self.prompt, *item.span(1)))
            position = item.end()
        return items

    def completed_by(self, later: Sequence["Remark"]) -> "Remark":
        """With whatever finishes it: a wrapped line, a condition, a reason, a list or code."""
        whole = self
        for remark in later:
            if len(whole.through(remark).text) > _LONGEST or not whole._runs_into(remark):
                break
            whole = whole.through(remark)
        if cues.UNFINISHED.search(whole.text):
            if block := _CODE_BLOCK.match(self.prompt.text, whole.end):
                return Remark(self.prompt, whole.start, block.end())
            if items := whole.list_below():
                return whole.through(items[-1])
        return whole

    def _runs_into(self, later: "Remark") -> bool:
        gap = self.prompt.text[self.end : later.start]
        if gap.strip(" ") == "\n":
            was_wrapped = (
                len(self.text) > _WRAPPED_LINE
                and self.text[-1].isalnum()
                and later.text[0].islower()
            )
            if was_wrapped or cues.UNFINISHED.search(self.text):
                return True
        qualifies = cues.QUALIFIES.match((gap + later.text).lstrip())
        return bool(qualifies) and "\n\n" not in gap and later.is_firm


def remarks_in(prompt: Passage) -> Iterator[Remark]:
    own_words = without_pasted_text(prompt.text)
    for start, end in sentence_spans(own_words):
        if end - start > _LONGEST:
            continue
        turns = cues.CHANGE_OF_TOPIC.finditer(own_words, start, end)
        edges = [start, *(edge for turn in turns for edge in turn.span()), end]
        for first, last in list(pairwise(edges))[::2]:
            if (remark := Remark(prompt, first, last).after(0)).text:
                yield remark
