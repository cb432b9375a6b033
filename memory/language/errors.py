"""Find the error in a command's output, and tell whether a text is about that error."""

import re

from memory.language.terms import EXACT, fold, terms_of

ERROR_CHARACTERS = 240

# The line that best names an error, by kind. The first kind that occurs wins.
_RAISED = re.compile(r"^(?:E +| *)((?:[\w.]*(?:Error|Exception)\b[^\n:]{0,30}:|assert ).*)", re.M)
_REPORTED = (
    re.compile(r"^ *+(.{0,200}\b(?:error|fatal|panic|panicked)\b[^\n:]{0,12}:.*)", re.M | re.I),
    re.compile(
        r"^ *+(.{0,200}(?:not found|no such|denied|refused|cannot|can't|could not|unable to"
        r"|undefined|already in use|timed out|missing|expected|invalid).*)",
        re.M | re.I,
    ),
    re.compile(r"^ *+(.{0,200}(?:\bfail|\berr).*)", re.M | re.I),
)
_QUOTED = re.compile(r"""(?<!\w)['"`\u2018]([^'"`\u2019\n/]{1,60})['"`\u2019]""")
_SPAN = re.compile(r'(?<=["`])[^"`\n]{10,300}(?=["`])')
_NAME = re.compile(r"""(?<!\w)['"\u2018]""")
# What differs between two occurrences of one error: folders, addresses, times and counts.
_INCIDENTAL = re.compile(r"(?<![^\s/])[^\s/]*/\S*/|\b0x[0-9a-f]+|(?<![\w-])\d[\w.:-]*", re.I)
_ERROR_CODE = re.compile(r"\b(?:E(?!RROR)[A-Z]{4,}|ERR_[A-Z_]+|[A-Z]{1,8}-?\d{3,6})\b")
_TELLING_WORDS = 3
_SHARED_WORDS = 0.9


def error_line(output: str) -> str:
    """Return the line that names the error, exactly as it is written there, or nothing."""
    # Python prints the exception that ended the program last.
    if raised := _RAISED.findall(output):
        line = raised[-1] if "Traceback (" in output else raised[0]
    else:
        matches = (pattern.search(output) for pattern in _REPORTED)
        line = next((match[1] for match in matches if match), "")
    return str(line).strip()[:ERROR_CHARACTERS]


def last_line(output: str) -> str:
    line = output.rstrip().rpartition("\n")[2].strip()
    return "" if re.fullmatch(r"Exit code \d+", line) else line


def is_about_error(text: str, error: str) -> bool:
    """Return whether the text is about this very error. A missing `yaml` is no missing `redis`."""
    folded = fold(text)
    if fold(error) in folded:
        return True
    # The text may give the error more briefly than the program does.
    for span in _SPAN.findall(text):
        is_telling = error_line(span) and len(span.split()) >= _TELLING_WORDS
        if is_telling and set(terms_of(span)) <= set(terms_of(error)):
            return True
    codes = _ERROR_CODE.findall(error)
    is_about_the_code = codes and not _NAME.search(text)
    if not is_about_the_code and any(fold(name) not in folded for name in _QUOTED.findall(error)):
        return False
    if codes:
        return all(fold(code) in folded for code in codes)
    lasting = _INCIDENTAL.sub(" ", error)
    # A bare `assert 3 == 4` says nothing without its numbers.
    if len(lasting.replace("==", " ").split()) < _TELLING_WORDS and not _QUOTED.search(error):
        return False
    wanted, known = set(terms_of(lasting)), set(terms_of(text))
    names = {term for term in wanted if term.startswith(EXACT) and not term.endswith("error")}
    return names <= known and len(wanted & known) >= _SHARED_WORDS * len(wanted) > 0


def brings_error(prompt: str, text: str) -> bool:
    """Return whether a prompt holds the error that a text is about, or that error's message."""
    messages = (span.rpartition(": ")[2] for span in _SPAN.findall(text) if error_line(span))
    return any(
        len(message.split()) >= _TELLING_WORDS and fold(message) in fold(prompt)
        for message in messages
    ) or any(is_about_error(text, error) for error in (error_line(prompt), prompt) if error)
