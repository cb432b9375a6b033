"""The rules for what users say outright: requests to remember, standing instructions, preferences.

A claim from here is the user's own words. Whatever needs judgement is left to the agent.

The rule for a user who says, unasked, that something which the Brain holds has changed.

A prompt, cut into the separate things that its user says.

The wording by which a user says outright that a statement is to last, or is not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import Q

from memory.claims.duplicates import EVENT_KINDS
from memory.claims.evidence import Evidence
from memory.language.reversals import Relation, announces_change, relate, without_retraction
from memory.language.sentences import (
    content_terms,
    is_question,
    is_supposition,
    sentence_spans,
    without_pasted_text,
)
from memory.learning.findings import Finding
from memory.models import Claim, Passage, Source

_LOOK_AHEAD = 5
_DELIBERATE = re.compile(r"(?i)[:\uff1a]|\bthat\s*$")
_EDITORS = r"(?:neo|n)?vim|emacs|helix|zed|vs ?code|sublime(?: text)?|pycharm|intellij|cursor|nano"
_NAME = r"(?-i:[A-Z]\w+(?: (?!I\b)[A-Z]\w+)?)"
_LIKES = r"i (?:now )?(?:prefer|use) "

_COMPARED = 50
# A request to change something is a task, and tells nothing yet.
_TELLS = re.compile(r"(?i)we(?:'ve| have)? (?:no longer|don'?t|do not|\w+ed)\b")

_LONGEST = 1000
_WRAPPED_LINE = 50
_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|(?<!\w)'[^'\n]{8,}'(?!\w)")
_LIST_ITEM = re.compile(r"\s*\n[ \t]*(?:[-*•]|\d+[.)])[ \t]+([^\n]{1,300})(?![^\n])")
_CODE_BLOCK = re.compile(r"\s*```.{1,1500}?```", re.DOTALL)


_FILLER = r"""(?:and|also|but|so|oh|ok|okay|btw|fyi|fwiw|ps|hey|ugh|lol|haha|hm+|um+|ah|well|yeah
    |please|pls|plz|anyway|heads~up|by~the~way|just~so~(?:you|u)~know|one~more~thing|for~context
    |(?:quick~)?update(?=:)|reminder(?=:)|important(?=:)|thanks|cool|nice|great)"""

_REMEMBER = r"(?:re?m[ei]m?e?b[ae]?r|rmb|memori[sz]e)"
_LATER = r"""(?:for~(?:later|next~time|(?:the~)?future|good|(?:the~)?(?:next|future|later)~\w+)
    (?:~(?:sessions?|reference))?)"""
_HERE = r"(?:(?:in|for|on)~this~(?:repo|repository|project|code~?base),?~)?"


def _liking(names: str) -> str:
    """A liking "for" some purpose can hold beside another, so it has no type."""
    return rf"{_LIKES}({names})\b(?!.*\b(?:for|in|on|when|and)\b)"


_TYPED = (
    ("preferred_editor", rf"my (?:editor|ide)(?: of choice)? is (?:now )?({_EDITORS}|{_NAME})\b"),
    ("preferred_editor", _liking(_EDITORS)),
    ("preferred_test_framework", _liking("pytest|unittest|jest|vitest|mocha|rspec|minitest")),
    ("preferred_package_manager", _liking("p?npm|yarn|bun|pip|pipenv|poetry|uv|conda")),
    ("preferred_response_style", r"i prefer ((?:\w+,? ){1,3}(?:answers|replies|responses))\b"),
    ("name", rf"(?:my name is|call me|i go by) ({_NAME})"),
    ("pronouns", r"my pronouns are ([\w/]+)"),
    ("time_zone", r"my time ?zone is (?:now )?((?-i:[A-Z])[\w/+:-]+)"),
)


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
        return bool(FOR_NOW.search(self.unquoted))

    @property
    def is_firm(self) -> bool:
        text = self.unquoted
        return bool(text) and not (is_question(text) or is_supposition(text) or self.is_for_now)

    def after(self, skipped: int) -> "Remark":
        start = self.start + skipped
        lead_in = LEAD_IN.match(self.prompt.text[start : self.end])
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
        if UNFINISHED.search(whole.text):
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
            if was_wrapped or UNFINISHED.search(self.text):
                return True
        qualifies = QUALIFIES.match((gap + later.text).lstrip())
        return bool(qualifies) and "\n\n" not in gap and later.is_firm


Statement = tuple[Remark, Remark]  # What is said, and the words to quote for it.


def find_statements(passages: Sequence[Passage]) -> Iterator[Finding]:
    for passage in passages:
        if passage.kind == Passage.Kind.PROMPT:
            yield from statements_in(passage)


def statements_in(prompt: Passage) -> Iterator[Finding]:
    remarks, taken = list(remarks_in(prompt)), 0
    for index, remark in enumerate(remarks):
        if remark.start < taken:
            continue
        later = remarks[index + 1 : index + 1 + _LOOK_AHEAD]
        for said, quoted in _requested(remark, later) or _volunteered(remark, later):
            taken = quoted.end
            # What a <private> tag or a paste cut short would mislead.
            if not UNFINISHED.search(said.text):
                yield _finding(said.text.rstrip(" ,;?"), Evidence(quoted.text, prompt))


def is_instruction(text: str) -> bool:
    """Whether the text tells the agent outright what to do from now on."""
    rest = FROM_NOW_ON.sub("", text)
    is_marked = rest != text or ALWAYS_OR_NEVER.match(text)
    points_back = POINTS_AT_SOMETHING.match(rest) and len(content_terms(rest)) < 4
    return bool(is_marked and content_terms(rest) and not points_back)


def is_preference(text: str) -> bool:
    """Whether the user says outright what they prefer, and is not just choosing an option."""
    return bool(PREFERS.match(text) or typed_preference(text))


def typed_preference(text: str) -> tuple[str, str] | None:
    """Return the predicate and value of a preference that a later one should replace."""
    matches = ((name, re.match(pattern, text, re.IGNORECASE)) for name, pattern in _TYPED)
    return next(((name, match[1]) for name, match in matches if match), None)


def _requested(remark: Remark, later: list[Remark]) -> list[Statement]:
    if request := ASKS_IN_OTHER_LANGUAGES.match(remark.text):
        if remark.text.endswith(("?", "\uff1f")):
            return []
        return _following(remark, request.end(), later)
    if request := ASKS_TO_REMEMBER.match(remark.text):
        if remark.text.endswith("?") and not POLITE_QUESTION.match(remark.text):
            return []
        found = _following(remark, request.end(), later)
    else:
        found = _preceding(remark, later)
    return [(said, quoted) for said, quoted in found if _is_meant(remark, said)]


def _following(remark: Remark, skipped: int, later: list[Remark]) -> list[Statement]:
    """What follows a request: the rest of its sentence, a list, or the next sentence."""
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


def _preceding(remark: Remark, later: list[Remark]) -> list[Statement]:
    """What comes before a closing "remember that"."""
    if (request := ASKS_TO_REMEMBER_THAT.search(remark.text)) and request.start():
        return [(Remark(remark.prompt, remark.start, remark.start + request.start()), remark)]
    if later and ASKS_TO_REMEMBER_THAT.match(later[0].text) and later[0].text[-1] != ":":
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


def _volunteered(remark: Remark, later: list[Remark]) -> list[Statement]:
    if remark.is_firm and (is_instruction(remark.unquoted) or is_preference(remark.text)):
        whole = remark.completed_by(later)
        return [(whole, whole)]
    return []


def _finding(text: str, evidence: Evidence) -> Finding:
    if typed := typed_preference(text):
        kind, (predicate, value) = Claim.Kind.PREFERENCE, typed
        return Finding(kind, text, [evidence], personal=True, predicate=predicate, value=value)
    if ABOUT_THE_USER.search(text):
        return Finding(Claim.Kind.PREFERENCE, text, [evidence], personal=True)
    if is_instruction(text):
        return Finding(Claim.Kind.CONSTRAINT, text, [evidence], standing=True)
    return Finding(Claim.Kind.NOTE, text, [evidence])


def find_changes(source: Source, passages: Sequence[Passage]) -> Iterator[Finding]:
    for prompt in (passage for passage in passages if passage.kind == Passage.Kind.PROMPT):
        taken = [item.quote for finding in statements_in(prompt) for item in finding.evidence]
        for remark in remarks_in(prompt):
            text = remark.text
            tells = _TELLS.match(text) or without_retraction(text) != text
            is_new = not any(text in quote or quote in text for quote in taken)
            if tells and is_new and remark.is_firm and (old := _reversed_by(text, source)):
                kind, evidence = Claim.Kind(old.kind), [Evidence(text, prompt)]
                yield Finding(kind, without_retraction(text), evidence, standing=old.standing)


def _reversed_by(text: str, source: Source) -> Claim | None:
    if not announces_change(text):
        return None
    claims = source.brain.claims.filter(
        Q(repository=None) | Q(repository=source.repository_id),
        status=Claim.Status.ACTIVE,
        terms__overlap=list(content_terms(text)),
    )
    latest = claims.exclude(kind__in=EVENT_KINDS).order_by("-valid_from")[:_COMPARED]
    # One that it only contradicts will be disputed, which is better than left as it was.
    ending = (Relation.REVERSES, Relation.CONTRADICTS)
    return next((old for old in latest if relate(old.text, text) in ending), None)


def remarks_in(prompt: Passage) -> Iterator[Remark]:
    own_words = without_pasted_text(prompt.text)
    for start, end in sentence_spans(own_words):
        if end - start > _LONGEST:
            continue
        turns = CHANGE_OF_TOPIC.finditer(own_words, start, end)
        edges = [start, *(edge for turn in turns for edge in turn.span()), end]
        for first, last in list(pairwise(edges))[::2]:
            if (remark := Remark(prompt, first, last).after(0)).text:
                yield remark


def cue(pattern: str) -> re.Pattern[str]:
    """Verbose syntax, in which `~` stands for white space and `'` for an optional apostrophe."""
    spaced = pattern.replace("~?", r"\s*").replace("~", r"\s+")
    return re.compile(spaced.replace("'", "['\u2019]?"), re.IGNORECASE | re.VERBOSE)


LEAD_IN = cue(rf"^(?:[\s,.:;!*•-]|{_FILLER}\b(?!-\w))*")

# Where one run-on sentence turns to another matter.
CHANGE_OF_TOPIC = cue(
    r"""(?:[,;]|~-|~and)~(?=(?:oh~|and~|but~|so~)?(?:btw|anyway|also|fyi|by~the~way|from~now~on
          |going~forward|rem[ei]m?ber\b|(?:can|could|would)~(?:you|u)\b|how~(?:do|can|many)\b
          |what's\b|where's\b|(?:what|which|how)~\w+~(?:is|are|do|does)\b|now~(?:add|fix|run|write
          |make|show|update|do)\b))
      | ~(?=(?:btw|anyway|(?:can|could)~(?:you|u))~)"""
)
ASKS_TO_REMEMBER = cue(
    rf"""^(?:(?:can|could|would|will)~(?:you|u)~(?:please~|also~)?|i~(?:want|need)~you~to~)?
    (?: {_REMEMBER}(?!-me|~(?:me|when|how|what|where|why|which|if|the~(?:time|last)|to
          |that~\w+~(?:we|you|i|from|where))\b)
      | (?:keep|bear)~(?:this~|that~|it~)?in~mind | (?:don't|never)~forget(?=\s*:|~that\b)
      | (?:make|take)~a~note(?=\s*:|~that\b) | note~(?={_LATER})
      | (?:add|save|commit)~(?:this~|that~)?to~(?:your~|the~|team~)*(?:memory|brain)(?=\s*:)
      | for~(?:future~reference|the~record)
    )(?:~this(?=\s*[:,.-]|~for\b|$))?(?:~?{_LATER})?
    (?:[^:\n]{{0,40}}:(?=\s)|~that\b|\s*[:,.-]|(?=\s)|$)\s*"""
)
# "Remember:" and "remember that" in German, French, Spanish, Portuguese, Italian, Dutch, Polish,
# Russian, Ukrainian, Turkish, Chinese, Japanese and Korean.
ASKS_IN_OTHER_LANGUAGES = cue(
    r"""^(?:bitte~|por~favor,?~|пожалуйста,?~|请|請)?
    (?: merke?~dir(?:~bitte)? | retiens | retenez | souviens-toi | rappelle-toi | recuerda
      | lembre(?:-se)? | ricorda(?:ti)? | onthoud | zapamiętaj | запомни(?:те)? | запам'ятай
      | unutma | 记住 | 記住 | 覚えて(?:おいて)?(?:ください)? | 기억해(?:\s?줘|\s?둬|\s?주세요)? )
    (?:\s*[:\uff1a\uff0c\u3001]|,?~(?:dass|que|che|dat|że|что|що)\b)\s*"""
)
# The request in English, made after the statement.
ASKS_TO_REMEMBER_THAT = cue(
    rf"""(?:^|[,;]~|~-~|~)(?:(?:please|pls|so|and|(?:can|could)~(?:you|u))~)*
    (?:{_REMEMBER}~(?:that|this|it)|keep~(?:that|this|it)~in~mind)
    (?:~{_LATER})?(?:,?~(?:please|pls|thanks|thx))?\W*$"""
)

POLITE_QUESTION = cue(r"(?:can|could|would|will)\b")
UNFINISHED = cue(r"(?:\b(?:is|are|the|an|to|of|and|or|with|at|by|from|as|(?<!now\s)on)|[:=])$")
# A sentence that narrows the one before it, or gives its reason.
QUALIFIES = cue(
    r"(?:but|only|except|unless|however|though|otherwise|because|(?:the~)?reason|that's~because)\b"
)
FOR_NOW = cue(
    r"""\b(?:for~(?:now|the~(?:moment|time~being)|a~(?:sec|second|minute|bit))|right~now
          |today(?!')|tonight
      | yet(?!~\w+(?:ed|id|nt)\b) | tomorrow(?!') | temporar(?:y|ily)
      | this~(?:time|once|morning|afternoon|week) | just~this | atm
      | (?:for|in|on|during)~this~(?:one|pr|task|session|run|commit|change|branch|ticket|demo|test
        |error|bug|function|method|file|script|query|answer|message|draft)
      | this~pr | until~(?:i|we)~(?:say|finish|get|am|are)
      | until\b.*\b(?:ready|done|back|lands|green)
      | after~this | (?:for|with)~this(?=\s*(?:[,.]|$)) | in~\d+~min\w* | while~(?:i|we)\b
      | never~?mind|nvm)\b"""
)
FROM_NOW_ON = cue(r"^(?:from~now~on|going~forward)\b,?|\b(?:from~now~on|going~forward)\W*$")
# The verb must be a plain one: "always crashes" and "never seen" report, and do not instruct.
ALWAYS_OR_NEVER = cue(
    r"""^(?:we~)?(?:always|never)~
        (?!(?:mind|again|saw|thought|did|was|said|been|had|have|seen|heard|got|get|see|seem|knew
          |the|an?|on|in|at)\b)(?:\w+ss|\w*[^\Ws])\b(?<!ed)(?<!ing)"""
)
# The sentence means nothing without the conversation around it.
POINTS_AT_SOMETHING = cue(
    r"""^\W*(?:\w+\W+){0,3}(?:it|that|this|these|those|them)\b
        (?!~(?:repo|repository|project|code~?base|team)\b)"""
)
PREFERS = cue(
    rf"""{_HERE}i~(?:(?:generally|usually|always)~)?prefer~
        (?!(?:it|this|that|these|those|the|your|to|if|we|you|not|option|approach|\w)\b|\W*\d)"""
)
ABOUT_THE_USER = cue(
    rf"""^{_HERE}(?:i~(?:prefer|like|use|am)|i'm|my)\b
      | \b(?:(?:give|show|tell|ask|answer|call|to|with|for)~me|(?:answer|reply|respond)~in)\b"""
)
