"""The wording by which a user says outright that a statement is to last, or is not."""

import re


def cue(pattern: str) -> re.Pattern[str]:
    """Verbose syntax, in which `~` stands for white space and `'` for an optional apostrophe."""
    spaced = pattern.replace("~?", r"\s*").replace("~", r"\s+")
    return re.compile(spaced.replace("'", "['\u2019]?"), re.IGNORECASE | re.VERBOSE)


_FILLER = r"""(?:and|also|but|so|oh|ok|okay|btw|fyi|fwiw|ps|hey|ugh|lol|haha|hm+|um+|ah|well|yeah
    |please|pls|plz|anyway|heads~up|by~the~way|just~so~(?:you|u)~know|one~more~thing|for~context
    |(?:quick~)?update(?=:)|reminder(?=:)|important(?=:)|thanks|cool|nice|great)"""
LEAD_IN = cue(rf"^(?:[\s,.:;!*•-]|{_FILLER}\b(?!-\w))*")

# Where one run-on sentence turns to another matter.
CHANGE_OF_TOPIC = cue(
    r"""(?:[,;]|~-|~and)~(?=(?:oh~|and~|but~|so~)?(?:btw|anyway|also|fyi|by~the~way|from~now~on
          |going~forward|rem[ei]m?ber\b|(?:can|could|would)~(?:you|u)\b|how~(?:do|can|many)\b
          |what's\b|where's\b|(?:what|which|how)~\w+~(?:is|are|do|does)\b|now~(?:add|fix|run|write
          |make|show|update|do)\b))
      | ~(?=(?:btw|anyway|(?:can|could)~(?:you|u))~)"""
)

_REMEMBER = r"(?:re?m[ei]m?e?b[ae]?r|rmb|memori[sz]e)"
_LATER = r"""(?:for~(?:later|next~time|(?:the~)?future|good|(?:the~)?(?:next|future|later)~\w+)
    (?:~(?:sessions?|reference))?)"""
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
_HERE = r"(?:(?:in|for|on)~this~(?:repo|repository|project|code~?base),?~)?"
PREFERS = cue(
    rf"""{_HERE}i~(?:(?:generally|usually|always)~)?prefer~
        (?!(?:it|this|that|these|those|the|your|to|if|we|you|not|option|approach|\w)\b|\W*\d)"""
)
ABOUT_THE_USER = cue(
    rf"""^{_HERE}(?:i~(?:prefer|like|use|am)|i'm|my)\b
      | \b(?:(?:give|show|tell|ask|answer|call|to|with|for)~me|(?:answer|reply|respond)~in)\b"""
)
