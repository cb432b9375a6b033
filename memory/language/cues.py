"""The wording by which a user says outright that a statement is to last, or is not."""

import re

from memory.language.sentences import content_terms

_EDITORS = r"(?:neo|n)?vim|emacs|helix|zed|vs ?code|sublime(?: text)?|pycharm|intellij|cursor|nano"
_NAME = r"(?-i:[A-Z]\w+(?: (?!I\b)[A-Z]\w+)?)"
_LIKES = r"i (?:now )?(?:prefer|use) "

_FILLER = r"""(?:and|also|but|so|oh|ok|okay|btw|fyi|fwiw|ps|hey|ugh|lol|haha|hm+|um+|ah|well|yeah
    |please|pls|plz|anyway|heads~up|by~the~way|just~so~(?:you|u)~know|one~more~thing|for~context
    |(?:quick~)?update(?=:)|reminder(?=:)|important(?=:)|thanks|cool|nice|great)"""

_REMEMBER = r"(?:re?m[ei]m?e?b[ae]?r|rmb|memori[sz]e)"
_LATER = r"""(?:for~(?:later|next~time|(?:the~)?future|good|(?:the~)?(?:next|future|later)~\w+)
    (?:~(?:sessions?|reference))?)"""
_HERE = r"(?:(?:in|for|on)~this~(?:repo|repository|project|code~?base),?~)?"


def _cue(pattern: str) -> re.Pattern[str]:
    """Compile a verbose pattern in which `~` is white space and `'` an optional apostrophe."""
    spaced = pattern.replace("~?", r"\s*").replace("~", r"\s+")
    return re.compile(spaced.replace("'", "['\u2019]?"), re.IGNORECASE | re.VERBOSE)


def _liking(names: str) -> str:
    """Match a liking of one of the names. One "for" some purpose can hold beside another."""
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

LEAD_IN = _cue(rf"^(?:[\s,.:;!*•-]|{_FILLER}\b(?!-\w))*")

# Where one run-on sentence turns to another matter. `(?<!\s)` tries a run of spaces only once.
CHANGE_OF_TOPIC = _cue(
    r"""(?:[,;]|(?<!\s)~(?:-|and))~(?=(?:oh~|and~|but~|so~)?(?:btw|anyway|also|fyi|by~the~way|from~now~on
          |going~forward|rem[ei]m?ber\b|(?:can|could|would)~(?:you|u)\b|how~(?:do|can|many)\b
          |what's\b|where's\b|(?:what|which|how)~\w+~(?:is|are|do|does)\b|now~(?:add|fix|run|write
          |make|show|update|do)\b))
      | (?<!\s)~(?=(?:btw|anyway|(?:can|could)~(?:you|u))~)"""
)
ASKS_TO_REMEMBER = _cue(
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
ASKS_IN_OTHER_LANGUAGES = _cue(
    r"""^(?:bitte~|por~favor,?~|пожалуйста,?~|请|請)?
    (?: merke?~dir(?:~bitte)? | retiens | retenez | souviens-toi | rappelle-toi | recuerda
      | lembre(?:-se)? | ricorda(?:ti)? | onthoud | zapamiętaj | запомни(?:те)? | запам'ятай
      | unutma | 记住 | 記住 | 覚えて(?:おいて)?(?:ください)? | 기억해(?:\s?줘|\s?둬|\s?주세요)? )
    (?:\s*[:\uff1a\uff0c\u3001]|,?~(?:dass|que|che|dat|że|что|що)\b)\s*"""
)
# The request in English, made after the statement.
ASKS_TO_REMEMBER_THAT = _cue(
    rf"""(?:^|[,;]~|(?<!\s)~(?:-~)?)(?:(?:please|pls|so|and|(?:can|could)~(?:you|u))~)*
    (?:{_REMEMBER}~(?:that|this|it)|keep~(?:that|this|it)~in~mind)
    (?:~{_LATER})?(?:,?~(?:please|pls|thanks|thx))?\W*$"""
)

POLITE_QUESTION = _cue(r"(?:can|could|would|will)\b")
UNFINISHED = _cue(r"(?:\b(?:is|are|the|an|to|of|and|or|with|at|by|from|as|(?<!now\s)on)|[:=])$")
# A sentence that narrows the one before it, or gives its reason.
QUALIFIES = _cue(
    r"(?:but|only|except|unless|however|though|otherwise|because|(?:the~)?reason|that's~because)\b"
)
FOR_NOW = _cue(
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
_FROM_NOW_ON = _cue(r"^(?:from~now~on|going~forward)\b,?|\b(?:from~now~on|going~forward)\W*$")
# The verb must be a plain one: "always crashes" and "never seen" report, and do not instruct.
_ALWAYS_OR_NEVER = _cue(
    r"""^(?:we~)?(?:always|never)~
        (?!(?:mind|again|saw|thought|did|was|said|been|had|have|seen|heard|got|get|see|seem|knew
          |the|an?|on|in|at)\b)(?:\w+ss|\w*[^\Ws])\b(?<!ed)(?<!ing)"""
)
# The sentence means nothing without the conversation around it.
_POINTS_AT_SOMETHING = _cue(
    r"""^\W*(?:\w+\W+){0,3}(?:it|that|this|these|those|them)\b
        (?!~(?:repo|repository|project|code~?base|team)\b)"""
)
_PREFERS = _cue(
    rf"""{_HERE}i~(?:(?:generally|usually|always)~)?prefer~
        (?!(?:it|this|that|these|those|the|your|to|if|we|you|not|option|approach|\w)\b|\W*\d)"""
)
ABOUT_THE_USER = _cue(
    rf"""^{_HERE}(?:i~(?:prefer|like|use|am)|i'm|my)\b
      | \b(?:(?:give|show|tell|ask|answer|call|to|with|for)~me|(?:answer|reply|respond)~in)\b"""
)


def is_instruction(text: str) -> bool:
    """Return whether the text tells the agent outright what to do from now on."""
    rest = _FROM_NOW_ON.sub("", text)
    is_marked = rest != text or _ALWAYS_OR_NEVER.match(text)
    points_back = _POINTS_AT_SOMETHING.match(rest) and len(content_terms(rest)) < 4
    return bool(is_marked and content_terms(rest) and not points_back)


def is_preference(text: str) -> bool:
    """Return whether the user says outright what they prefer, and does not just pick an option."""
    return bool(_PREFERS.match(text) or typed_preference(text))


def typed_preference(text: str) -> tuple[str, str] | None:
    """Return the predicate and value of a preference that a later one should replace."""
    matches = ((name, re.match(pattern, text, re.IGNORECASE)) for name, pattern in _TYPED)
    return next(((name, match[1]) for name, match in matches if match), None)
