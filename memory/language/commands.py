"""The names by which people speak of a shell command, and whether a text uses one."""

import re
from itertools import takewhile

from memory.language.shell import Step, parse_command

_COMMAND_CHARACTERS = 2000
_MOST_STEPS = 10
_SUBCOMMAND = re.compile(r"[a-z][\w:-]{0,40}")
_PROGRAM = re.compile(r"\w[\w.+-]{1,60}")
# Their first argument is the program that matters.
_INTERPRETERS = frozenset({"bash", "node", "perl", "php", "python", "ruby", "sh", "zsh"})
# Their subcommand says what they do. On their own they are too wide, or an everyday word.
_TOOLBOXES = frozenset(
    """apt aws brew bun bundle cargo docker dotnet gcloud gh git go gradle gradlew helm just kubectl
    make manage.py mise mvn npm pip pnpm poetry rails rake task terraform uv yarn""".split()  # noqa: SIM905
)
_GROUPS = frozenset({"compose", "exec", "mod", "pip", "pr", "run"})
_GIT_OPTIONS = re.compile(r"(?<=^git)(?: -[Cc] \S+)+")
_NOT_PROGRAMS = frozenset({"do", "done", "else", "eof", "exit", "fi", "for", "if", "then", "while"})


def command_names(line: str) -> list[str]:
    """Return `git push` and `pytest` for `git push -f origin && python -m pytest -x`."""
    # What follows the first line of a here-document is data.
    line = re.sub(r"(?s)<<-?\s*['\"]?\w.*", "", line[:_COMMAND_CHARACTERS])
    names = map(_name_of, parse_command(line).steps[:_MOST_STEPS])
    return list(dict.fromkeys(filter(None, names)))


def mentions_command(text: str, name: str, *, is_rule: bool) -> bool:
    """Return whether the text names the command. A rule may say "push" for `git push`."""
    forms = [re.escape(name), re.escape(name.replace(" run ", " "))]
    if (program := name.split()[0]) not in _TOOLBOXES:
        # `alembic downgrade` in a text is not about `alembic upgrade`.
        own = re.escape(program)
        forms = [*forms * (name != program), rf"(?<!`){own}|{own}(?! {_SUBCOMMAND.pattern}[ `])"]
    if is_rule and name.startswith("git "):
        forms.append(rf"(?:force-)?{re.escape(name.split()[1])}(?:ing|ting)?")
    return bool(re.search(rf"(?<![\w-])(?:{'|'.join(forms)})(?![\w-]|[.:/]\w)", text, re.I))


def _name_of(step: Step) -> str:
    program, *arguments = _GIT_OPTIONS.sub("", " ".join(step)).split()
    if program in _INTERPRETERS:
        if not arguments or arguments[0].startswith("-"):
            return ""
        program, *arguments = arguments[0].rpartition("/")[2], *arguments[1:]
    if not _PROGRAM.fullmatch(program) or program.lower() in _NOT_PROGRAMS:
        return ""
    words = list(takewhile(_SUBCOMMAND.fullmatch, arguments))
    if program not in _TOOLBOXES:
        return " ".join([program, *words[:1]])
    return " ".join([program, *words[: 1 + (words[0] in _GROUPS)]]) if words else ""
