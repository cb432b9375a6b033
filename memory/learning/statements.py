"""Find what users say outright: requests to remember, standing rules, preferences and changes.

A claim from here is the user's own words. Whatever needs judgement is left to the agent.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import Q

from memory.claims.evidence import Evidence
from memory.language import cues
from memory.language.reversals import Relation, announces_change, relate, without_retraction
from memory.language.sentences import (
    content_terms,
    is_question,
    is_supposition,
    sentence_spans,
    without_pasted_text,
)
from memory.learning.findings import Finding
from memory.models import Claim, Passage, Source, Trait

_LOOK_AHEAD = 5
_DELIBERATE = re.compile(r"(?i)[:\uff1a]|\bthat\s*$")
_COMPARED = 50
# A request to change something is a task, and tells nothing yet.
_TELLS = re.compile(r"(?i)we(?:'ve| have)? (?:no longer|don'?t|do not|\w+ed)\b")
_LONGEST_REMARK = 1000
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
        """The text with its quotations masked. Quoted words, such as a label, are no cue."""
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
        """Extend it over what finishes it: a wrapped line, condition, reason, list or code."""
        whole = self
        for remark in later:
            if len(whole.through(remark).text) > _LONGEST_REMARK or not whole._runs_into(remark):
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
            breaks_midway = self.text[-1:].isalnum() and later.text[:1].islower()
            was_wrapped = breaks_midway and len(self.text) > _WRAPPED_LINE
            if was_wrapped or cues.UNFINISHED.search(self.text):
                return True
        qualifies = cues.QUALIFIES.match((gap + later.text).lstrip())
        return bool(qualifies) and "\n\n" not in gap and later.is_firm


_Statement = tuple[Remark, Remark]  # What is said, and the words to quote for it.


def find_changes(source: Source, prompts: Sequence[Passage]) -> Iterator[Finding]:
    """Yield what a user says, unasked, that reverses one of the Brain's claims."""
    for prompt in prompts:
        taken = [item.quote for finding in statements_in(prompt) for item in finding.evidence]
        for remark in _remarks_in(prompt):
            text = remark.text
            tells = _TELLS.match(text) or without_retraction(text) != text
            is_new = not any(text in quote or quote in text for quote in taken)
            if tells and is_new and remark.is_firm and (old := _reversed_by(text, source)):
                kind, evidence = Claim.Kind(old.kind), [Evidence(text, prompt)]
                yield Finding(kind, without_retraction(text), evidence, standing=old.standing)


def statements_in(prompt: Passage) -> Iterator[Finding]:
    remarks, taken = list(_remarks_in(prompt)), 0
    for index, remark in enumerate(remarks):
        if remark.start < taken:
            continue
        later = remarks[index + 1 : index + 1 + _LOOK_AHEAD]
        for said, quoted in _requested(remark, later) or _volunteered(remark, later):
            taken = quoted.end
            # What a <private> tag or a paste cut short would mislead.
            if not cues.UNFINISHED.search(said.text):
                yield _finding(said.text.rstrip(" ,;?"), Evidence(quoted.text, prompt))


def _requested(remark: Remark, later: list[Remark]) -> list[_Statement]:
    """Return what the user asks to have remembered, if this remark or the next is a request."""
    if request := cues.ASKS_IN_OTHER_LANGUAGES.match(remark.text):
        if remark.text.endswith(("?", "\uff1f")):
            return []
        return _following(remark, request.end(), later)
    if request := cues.ASKS_TO_REMEMBER.match(remark.text):
        if remark.text.endswith("?") and not cues.POLITE_QUESTION.match(remark.text):
            return []
        found = _following(remark, request.end(), later)
    else:
        found = _preceding(remark, later)
    return [(said, quoted) for said, quoted in found if _is_meant(remark, said)]


def _following(remark: Remark, skipped: int, later: list[Remark]) -> list[_Statement]:
    """Return what follows a request: the rest of its sentence, a list, or the next sentence."""
    said = remark.after(skipped)
    if len(content_terms(said.text)) < 2 and (items := remark.list_below()):
        return [(item, item) for item in items]
    if content_terms(said.text):
        whole = said.completed_by(later)
    elif later and not later[0].text.endswith("?"):
        whole = later[0].completed_by(later[1:])
    else:
        return []
    return [(whole, remark.through(whole))]


def _preceding(remark: Remark, later: list[Remark]) -> list[_Statement]:
    """Return what comes before a closing request, such as "remember that"."""
    if (request := cues.ASKS_TO_REMEMBER_THAT.search(remark.text)) and request.start():
        return [(Remark(remark.prompt, remark.start, remark.start + request.start()), remark)]
    if later and cues.ASKS_TO_REMEMBER_THAT.match(later[0].text) and later[0].text[-1] != ":":
        return [(remark, remark.through(later[0]))]
    return []


def _is_meant(request: Remark, said: Remark) -> bool:
    """Tell a deliberate "Remember: …" from a nudge such as "Remember, no commits"."""
    text, opening = said.unquoted.rstrip("?"), request.prompt.text[request.start : said.start]
    if _DELIBERATE.search(opening):
        is_statement = len(text) > 3 and not (said.text.endswith("?") and is_question(text))
    else:
        is_statement = len(text.split()) > 2 and not (is_question(text) or "," in opening)
    return is_statement and not said.is_for_now


def _volunteered(remark: Remark, later: list[Remark]) -> list[_Statement]:
    """Return the remark if it is a standing instruction or a preference."""
    if remark.is_firm and (cues.is_instruction(remark.unquoted) or cues.is_preference(remark.text)):
        whole = remark.completed_by(later)
        return [(whole, whole)]
    return []


def _finding(text: str, evidence: Evidence) -> Finding:
    if typed := cues.typed_preference(text):
        kind, (predicate, value) = Claim.Kind.PREFERENCE, typed
        return Finding(kind, text, [evidence], personal=True, predicate=predicate, value=value)
    if cues.ABOUT_THE_USER.search(text):
        return Finding(Claim.Kind.PREFERENCE, text, [evidence], personal=True)
    if cues.is_instruction(text):
        return Finding(Claim.Kind.CONSTRAINT, text, [evidence], standing=True)
    return Finding(Claim.Kind.NOTE, text, [evidence])


def _reversed_by(text: str, source: Source) -> Claim | None:
    """Return the latest active claim that the text reverses or contradicts."""
    if not announces_change(text):
        return None
    claims = source.brain.claims.filter(
        Q(repository=None) | Q(repository=source.repository_id),
        status=Claim.Status.ACTIVE,
        terms__overlap=list(content_terms(text)),
    )
    claims = claims.exclude(kind__in=Claim.Kind.having(Trait.EVENT))
    latest = claims.order_by("-valid_from")[:_COMPARED]
    # One that it only contradicts will be disputed, which is better than left as it was.
    ending = (Relation.REVERSES, Relation.CONTRADICTS)
    return next((old for old in latest if relate(old.text, text) in ending), None)


def _remarks_in(prompt: Passage) -> Iterator[Remark]:
    """Cut the user's own words into the separate things that they say."""
    own_words = without_pasted_text(prompt.text)
    for start, end in sentence_spans(own_words):
        if end - start > _LONGEST_REMARK:
            continue
        breaks = cues.CHANGE_OF_TOPIC.finditer(own_words, start, end)
        edges = [start, *(edge for found in breaks for edge in found.span()), end]
        for first, last in list(pairwise(edges))[::2]:
            if (remark := Remark(prompt, first, last).after(0)).text:
                yield remark
