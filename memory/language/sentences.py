"""Sentences, and telling those that assert something from those that only ask or suppose."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

CODE_SPAN = re.compile(r"`` (.+?) ``|`([^`\n]+)`")

_SENTENCE = re.compile(
    r"(?:`[^`\n]*`|(?<=[ .])\.(?= )|\b(?:(?:[a-z]\.){2,}|(?:vs|approx|incl|cf|dr|mr|ms)\.)"
    r"|[^\n.!?。\uff01\uff1f]|[.!?]+(?![.!?\s]|$))+[.!?。\uff01\uff1f]*",
    re.IGNORECASE,
)
_LEAD_IN = r"\W*(?:(?:and|also|but|so|ok|okay|hey|hm+|btw|wait|then|actually|quick q\w*)\W+)*"
_QUESTION = re.compile(
    rf"""[?\uff1f]\W*$
      | (?:,\ (?:thoughts|yes|no|correct)|(?<!is)(?<!not)(?<!the)\ right|\ or\ not)\W*$
      | ^{_LEAD_IN}(?:
        (?:should|shall|would|could|can|do|does|did|is|are|was|were|will|have|has)(?:n'?t)?
        \ (?:we|i|you|u|it|they|there|anyone)\b
      | (?:should|would|could|does|did|is|are|was|were)(?:n'?t)?\ (?:the|this|that|our)\b
      | should\ \w
      | (?:why|what|whats|how|which|who|where)\b(?!\ (?:we|i)\ (?:decided|agreed|want|do)\b)
      | when\ (?:do|does|did|is|are|should|will)\b | any\ (?:idea|reason|chance|thoughts)
      | (?:check|see|verify|confirm|find\ out|tell\ me|explain|remind\ me)\ (?:if|whether|why
          |wh\w+|how)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_SUPPOSITION = re.compile(
    r"""\b(?:maybe|perhaps|might|probably|possibl[ey]|likely|presumably|hypothetically|suppose
      | had\ we|if\ only|supposing|imagine|pretend|(?<!re\ )assuming|what\ if|if\ we\ (?:ever|were
          |went|did|had|\w+ed)\b
      | (?:we|i)\ could|could\ be|may\ be|wonder(?:ing)?|not\ sure|unsure|idk|dunno(?!\ where)|tbd
      | (?:thinking|thought)\ (?:about|of)|i\ (?:think|guess|suspect|believe)|my\ guess|considering
      | leaning|tempted|toying|debating|torn|undecided|(?:haven'?t|not
          |nothing'?s?)\ (?:\w+\ )?decided
      | would\ be\ (?:nice|cool|good|great)|some\ ?day|one\ day|let'?s\ say|seems?\ (?:like|to)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)

_SET_APART = re.compile(
    r"""```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \"\"\".*?(?:\"\"\"|\Z)
      | <([A-Za-z][\w-]*)[^<>\n]{0,200}>.{0,16000}?</\1> | ^---+[^\n]*\n.*?(?:^---+[^\n]*$|\Z)
      | ^[ \t]*>[^\n]* | ["“][^"“”\n]{40,}["”]""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_ANNOUNCES_PASTE = re.compile(
    r"""\b(?:here(?:'?s|\ is|\ are)|below|following|past(?:e|ed|ing)|copied|forward(?:ed|ing)|fwd
      | says?|said|wrote|writes|sent|posted|reads|got\ this|found\ this|this\ is\ (?:from|what)
      | from\ (?:the|our|their|slack)|summari[sz]e|translate|proofread|rewrite|reword
          |review\ this
      | log|logs|output|error|readme|ticket|e-?mail|message|comment|snippet|draft|text|thread
          |exercise|textbook|homework|quiz|example)
    \b[^\n:]{0,80}:(?=\s)""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKS_PASTED = re.compile(
    r"^(?:#{1,6} \S|\[?\d{4}-\d\d-\d\d[ T]|\[?\d?\d:\d\d|Traceback \(|(?:From|Subject): "
    r"|\[?(?:INFO|WARN|WARNING|ERROR|DEBUG)\b|\[[a-z]+\] |\$ |npm (?:ERR|WARN|error|warn)"
    r"|[\w.]*(?:Error|Exception):|(?:error|warning|fatal|hint|remote)(?:\[\w+\])?: "
    # The prompt of a script is sent as if the user had typed it.
    r"|You are an? [\w -]{3,60}[.,] )",
    re.MULTILINE,
)
_ASKS_TO_REMEMBER = re.compile(r"\b(?:remember|in mind|future reference)\b", re.IGNORECASE)


def sentence_spans(text: str) -> Iterator[Span]:
    for match in _SENTENCE.finditer(text):
        if body := match[0].strip():
            start = match.start() + match[0].index(body[0])
            yield start, start + len(body)


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def sentences_around(text: str, quote: str) -> list[str]:
    """The whole sentences that a quote touches: a fragment alone may have lost its "not"."""
    first = text.find(quote)
    if first < 0:
        return sentences(quote)
    last = first + len(quote)
    return [text[start:end] for start, end in sentence_spans(text) if start < last and end > first]


def is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence.replace("\u2019", "'")))


def is_supposition(sentence: str) -> bool:
    return bool(_SUPPOSITION.search(sentence.replace("\u2019", "'")))


def without_pasted_text(prompt: str) -> str:
    """A prompt with all but the user's own words blanked out. Positions stay as they were."""
    own = _SET_APART.sub(lambda pasted: "\n" * len(pasted[0]), _disarmed(prompt)).replace("\0", "<")
    starts = [match.start() for match in _LOOKS_PASTED.finditer(own)]
    for intro in _ANNOUNCES_PASTE.finditer(own):
        line = own[own.rfind("\n", 0, intro.start()) + 1 : intro.end()]
        follows = len(prompt) - len(prompt[intro.end() :].lstrip())
        # A paste that was fenced or quoted has ended; an unmarked one runs to the end.
        was_set_apart = own[follows : follows + 1] == "\n"
        if not was_set_apart and not _ASKS_TO_REMEMBER.search(line):
            starts.append(intro.end())
    return own[: min(starts, default=len(own))].ljust(len(prompt), "\n")


def _disarmed(prompt: str) -> str:
    """Hide the `<` of each tag that is never closed, as in `List<String>`."""
    closed_at = {tag[2]: tag.start() for tag in _TAG.finditer(prompt) if tag[1]}
    return _TAG.sub(
        lambda tag: tag[0] if closed_at.get(tag[2], -1) >= tag.start() else f"\0{tag[0][1:]}",
        prompt,
    )
