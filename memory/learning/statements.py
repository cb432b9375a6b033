"""The rules for what users say outright: requests to remember, standing instructions, preferences.

A claim from here is the user's own words. Whatever needs judgement is left to the agent.
"""

import re
from collections.abc import Iterator, Sequence

from memory.claims.evidence import Evidence
from memory.language.sentences import is_question
from memory.language.stance import content_terms
from memory.learning import cues
from memory.learning.findings import Finding
from memory.learning.remarks import Remark, remarks_in
from memory.models import Claim, Passage

_LOOK_AHEAD = 5
_DELIBERATE = re.compile(r"(?i)[:\uff1a]|\bthat\s*$")
_EDITORS = r"(?:neo|n)?vim|emacs|helix|zed|vs ?code|sublime(?: text)?|pycharm|intellij|cursor|nano"
_NAME = r"(?-i:[A-Z]\w+(?: (?!I\b)[A-Z]\w+)?)"
_LIKES = r"i (?:now )?(?:prefer|use) "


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
            if not cues.UNFINISHED.search(said.text):
                yield _finding(said.text.rstrip(" ,;?"), Evidence(quoted.text, prompt))


def is_instruction(text: str) -> bool:
    """Whether the text tells the agent outright what to do from now on."""
    rest = cues.FROM_NOW_ON.sub("", text)
    is_marked = rest != text or cues.ALWAYS_OR_NEVER.match(text)
    points_back = cues.POINTS_AT_SOMETHING.match(rest) and len(content_terms(rest)) < 4
    return bool(is_marked and content_terms(rest) and not points_back)


def is_preference(text: str) -> bool:
    """Whether the user says outright what they prefer, and is not just choosing an option."""
    return bool(cues.PREFERS.match(text) or typed_preference(text))


def typed_preference(text: str) -> tuple[str, str] | None:
    """Return the predicate and value of a preference that a later one should replace."""
    matches = ((name, re.match(pattern, text, re.IGNORECASE)) for name, pattern in _TYPED)
    return next(((name, match[1]) for name, match in matches if match), None)


def _requested(remark: Remark, later: list[Remark]) -> list[Statement]:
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


def _volunteered(remark: Remark, later: list[Remark]) -> list[Statement]:
    if remark.is_firm and (is_instruction(remark.unquoted) or is_preference(remark.text)):
        whole = remark.completed_by(later)
        return [(whole, whole)]
    return []


def _finding(text: str, evidence: Evidence) -> Finding:
    if typed := typed_preference(text):
        kind, (predicate, value) = Claim.Kind.PREFERENCE, typed
        return Finding(kind, text, [evidence], personal=True, predicate=predicate, value=value)
    if cues.ABOUT_THE_USER.search(text):
        return Finding(Claim.Kind.PREFERENCE, text, [evidence], personal=True)
    if is_instruction(text):
        return Finding(Claim.Kind.CONSTRAINT, text, [evidence], standing=True)
    return Finding(Claim.Kind.NOTE, text, [evidence])
