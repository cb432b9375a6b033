"""The rules for what users say: requests to remember, decisions, instructions and corrections.

A claim from here is the user's own words, never a paraphrase.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory.claims.evidence import Evidence
from memory.language.sentences import is_question
from memory.language.specifics import identifiers_in, missing_from
from memory.language.stance import content_terms
from memory.learning import cues
from memory.learning.findings import Finding
from memory.learning.passing import WORK_ORDER, describes_the_work, is_passing, names_no_choice
from memory.learning.remarks import Remark, remarks_in
from memory.models import Claim, Passage

_LOOK_AHEAD = 5
_DELIBERATE = re.compile(r"(?i):|\bthat\s*$")
_EDITORS = r"(?:neo|n)?vim|emacs|helix|zed|vs ?code|sublime(?: text)?|pycharm|intellij|cursor|nano"
_NAME = r"[\w+-]+(?: code| text|(?-i: (?!I\b)[A-Z]\w+))?"


def _liking(names: str) -> str:
    """A liking "for" some purpose can hold beside another, so it has no type."""
    return rf"\bi (?:now )?(?:prefer|use) ({names})\b(?!.*\b(?:for|in|on|when|and)\b)"


_TYPED = (
    ("preferred_editor", rf"my (?:editor|ide)(?: of choice)? is (?:now )?({_NAME})"),
    ("preferred_editor", _liking(_EDITORS)),
    ("preferred_test_framework", _liking("pytest|unittest|jest|vitest|mocha|rspec|minitest")),
    ("preferred_package_manager", _liking("p?npm|yarn|bun|pip|pipenv|poetry|uv|conda")),
    ("name", rf"(?:my name is|call me|i go by) ({_NAME})"),
    ("pronouns", r"my pronouns are ([\w/]+)"),
    ("time_zone", r"my time ?zone is (?:now )?([\w/+:-]+)"),
)


class _Statement(NamedTuple):
    kind: Claim.Kind
    said: Remark
    quoted: Remark


def find_statements(passages: Sequence[Passage]) -> Iterator[Finding]:
    answer, has_edited = None, False
    for passage in passages:
        if passage.kind == Passage.Kind.PROMPT:
            yield from statements_in(passage, answer)
            has_edited = False
        else:
            has_edited |= passage.kind == Passage.Kind.EDIT
            # What a user says after an edit is feedback on the work, more often than a fact.
            answer = passage.text if passage.kind == Passage.Kind.REPLY and not has_edited else ""


def statements_in(prompt: Passage, answer: str | None) -> Iterator[Finding]:
    """`answer` is what the agent said just before, or None if it has done nothing yet."""
    follows_an_answer = answer is not None
    remarks = list(remarks_in(prompt))
    orders = (index for index, remark in enumerate(remarks) if WORK_ORDER.match(remark.text))
    first_order = next(orders, len(remarks))
    taken = 0
    for index, remark in enumerate(remarks):
        if remark.start < taken:
            continue
        later = remarks[index + 1 : index + 1 + _LOOK_AHEAD]
        is_objection = bool(index and cues.CORRECTS.fullmatch(remarks[index - 1].text))
        is_objection |= _disputes(remark, answer)
        found = list(_requested(remark, later))
        for kind, said, quoted in found or _volunteered(
            remark, later, follows_an_answer, is_objection, index > first_order
        ):
            taken = quoted.end
            # What a <private> tag or a paste cut short would mislead.
            if not cues.UNFINISHED.search(said.text):
                yield _finding(kind, said.text, Evidence(quoted.text, prompt))


def _requested(remark: Remark, later: list[Remark]) -> Iterator[_Statement]:
    for said, quoted in _asked_to_remember(remark, later):
        text = said.unquoted.rstrip("?")
        # "Remember: …" is deliberate. "Don't forget the import" is only a nudge.
        if _DELIBERATE.search(remark.prompt.text[remark.start : said.start]):
            is_meant = len(text) > 3 and not (said.text.endswith("?") and is_question(text))
        else:
            is_meant = len(text.split()) > 2 and not (is_question(text) or is_passing(text))
        if is_meant and not said.is_for_now:
            yield _Statement(_lasting_kind(said) or Claim.Kind.NOTE, said, quoted)


def _asked_to_remember(remark: Remark, later: list[Remark]) -> list[tuple[Remark, Remark]]:
    """What the user asks to have remembered, before or after saying it, and the words to quote."""
    if request := cues.ASKS_TO_REMEMBER.match(remark.text):
        said = remark.after(request.end())
        if remark.text.endswith("?") and not cues.POLITE_QUESTION.match(remark.text):
            return []
        if len(content_terms(said.text)) < 2 and (items := remark.list_below()):
            return [(item, item) for item in items]
        whole = said.completed_by(later) if content_terms(said.text) else _announced(remark, later)
        return [(whole, remark.through(whole))] if whole else []
    if (request := cues.ASKS_TO_REMEMBER_THAT.search(remark.text)) and request.start():
        return [(Remark(remark.prompt, remark.start, remark.start + request.start()), remark)]
    if (
        later
        and cues.ASKS_TO_REMEMBER_THAT.match(later[0].text)
        and not later[0].text.endswith(":")
    ):
        return [(remark, remark.through(later[0]))]
    return []


def _announced(request: Remark, later: list[Remark]) -> Remark | None:
    """After a bare "Remember this:", the sentence that follows."""
    if not later or later[0].text.endswith("?"):
        return None
    return later[0].completed_by(later[1:])


def _volunteered(
    remark: Remark,
    later: list[Remark],
    follows_an_answer: bool,
    is_objection: bool,
    follows_an_order: bool,
) -> Iterator[_Statement]:
    # The "no" of "no floats anywhere" is part of the instruction.
    objection = not cues.CONSTRAINT.match(remark.text) and cues.CORRECTS.match(remark.text)
    said = remark.after(objection.end()) if objection else remark
    if not said.is_firm or is_passing(said.unquoted):
        return
    kind = _lasting_kind(said)
    if kind is None and follows_an_answer and _corrects(said, bool(objection) or is_objection):
        kind = Claim.Kind.FACT
    if kind is None or (kind is Claim.Kind.DECISION and names_no_choice(said.unquoted)):
        return
    may_be_a_detail = kind in (Claim.Kind.CONSTRAINT, Claim.Kind.FACT)
    if may_be_a_detail and describes_the_work(said.unquoted, follows_an_order=follows_an_order):
        return
    if later and _goes_on(said, later[0], kind):
        said, later = said.through(later[0]), later[1:]
    said = said.completed_by(later)
    # The cue's own words say nothing: "ok, next time then".
    substance = content_terms(cues.LASTING.sub("", said.text)) or identifiers_in(said.text)
    if len(substance) >= (2 if kind is Claim.Kind.FACT else 1):
        yield _Statement(kind, said, said)


def _lasting_kind(remark: Remark) -> Claim.Kind | None:
    text = remark.unquoted
    is_standing = bool(cues.LASTING.search(text) or cues.CONSTRAINT.search(text))
    if cues.DECISION.search(text):
        return Claim.Kind.DECISION
    if cues.PREFERENCE.search(text) or (is_standing and cues.ADDRESSES_ME.search(text)):
        return Claim.Kind.PREFERENCE
    is_about_this_task = cues.ONE_TASK.match(text) or (
        cues.LEANS_ON_CONTEXT.match(text) and not cues.LASTING.search(text)
    )
    if is_standing and not cues.SYMPTOM.search(text) and not is_about_this_task:
        return Claim.Kind.CONSTRAINT
    return None


def _corrects(said: Remark, is_objection: bool) -> bool:
    text = said.unquoted
    if cues.ABOUT_THIS_EXCHANGE.search(text) or not cues.DECLARES.search(text):
        return False
    if cues.LEANS_ON_CONTEXT.match(text) and len(content_terms(text)) < 3:
        return False
    return is_objection or bool(cues.CONTRADICTS_THE_AGENT.search(text))


def _disputes(remark: Remark, answer: str | None) -> bool:
    """With no "no": the user puts a name or a number against what the agent just stated."""
    if not answer or answer.rstrip().endswith("?") or cues.IN_PROGRESS.search(remark.text):
        return False
    is_new = bool(missing_from(answer, remark.text))
    return is_new and bool(content_terms(answer) & content_terms(remark.text))


def _goes_on(said: Remark, later: Remark, kind: Claim.Kind) -> bool:
    """Whether the next sentence holds the substance, of which this one was only the start."""
    if not later.is_firm or "\n\n" in said.through(later).text:
        return False
    if not content_terms(cues.DECISION.sub("", cues.LASTING.sub("", said.text))):
        return True
    return kind is Claim.Kind.FACT and _lasting_kind(later) is None and _corrects(later, True)


def _finding(kind: Claim.Kind, text: str, evidence: Evidence) -> Finding:
    text = text.rstrip(" ,;?")
    if kind is not Claim.Kind.PREFERENCE:
        return Finding(kind, text, [evidence])
    for predicate, pattern in _TYPED:
        if typed := re.search(pattern, text, re.IGNORECASE):
            return Finding(
                kind, text, [evidence], personal=True, predicate=predicate, value=typed[1]
            )
    return Finding(kind, text, [evidence], personal=True)
