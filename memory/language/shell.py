"""Read a shell command: what it runs, what people call it, and whether its status is true."""

import re
import shlex
from dataclasses import dataclass
from itertools import takewhile

Step = tuple[str, ...]

# They look around or set the scene, so their failure is no fault and their success no proof.
_INCIDENTAL = frozenset(
    """[ [[ . ack ag awk cat cd clear cmp command cut date diff du echo env export false fd file
    find grep head jq less ls lsof nl pgrep popd printf ps pushd pwd rg sed set sleep sort source
    stat tail tee test tr tree true type uniq wc which xargs""".split()  # noqa: SIM905
)
_INCIDENTAL_GIT = frozenset({"blame", "branch", "diff", "grep", "log", "show", "status"})
_TEST_RUNNERS = frozenset({"jest", "mocha", "pytest", "rspec", "test", "tox", "unittest", "vitest"})
_WRAPPERS = re.compile(
    r"(?:\w+=\S* |sudo |time |timeout \d+\w? |(?:uv|poetry|pipenv) run |npx |bundle exec "
    r"|(?:\S*/)?python[\d.]* (?:-\w )*-m )+"
)
_COSMETIC_FLAG = re.compile(
    r"-[qvxsB]+|--(?:quiet|verbose|silent|(?:no-)?color\S*|no-header|tb=\S+)"
)
_ALTERS = re.compile(
    r"""^(?:rm|mkdir|chmod|chown|ln|cp|mv|touch|p?kill(?:all)?|createdb|dos2unix|ulimit|black
          |yarn$|bundle$)\b
      | (?<![^\s:/_-])(?:(?:re|un)?install|i|ci|add|remove|update|upgrade|sync|lock|get|download
          |restore|tidy|vendor
        |(?:make)?migrat\w+|gen|generate|codegen|seed|setup|bootstrap|init|create|reset|clean
          |clear|purge|prune|rebuild
        |(?:re)?start|stop|up|down|pull|fetch|checkout|switch|rebase|stash|link|login|use|set|enable
        |fmt|format|fix|write)(?![^\s:._-])""",
    re.VERBOSE,
)
_ONLY_LOOKS = re.compile(
    r"--(?:help|version|check|dry-run|list|plan)\b|\b(?:list|status|show)\b"
    r"|^(?:pytest|curl|kubectl get)\b"
)
_SETS_EDITS_ASIDE = re.compile(
    r"git (?:stash(?! pop| apply)|reset --hard|restore|checkout (?!-b)|switch (?!-c))"
)
_SETTING = re.compile(r"[A-Za-z_]\w*=")
_COSMETIC_SETTING = re.compile(r"(?:\w*(?:DEBUG|COLOR|VERBOSE|BACKTRACE|UNBUFFERED|LOG)\w*|CI)=")
_REDIRECTION = re.compile(r"(?:\d|&)?>>?\s*(?:&\d|/dev/null)")
_SEPARATORS = frozenset({"&&", "||", "|", "|&", ";", "&"})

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


@dataclass(frozen=True)
class Command:
    steps: tuple[Step, ...]
    status_is_masked: bool
    failure_is_ignored: bool
    # Steps that alter files or the machine, and variables that are set for the command.
    preparations: frozenset[str]
    folder: str

    @property
    def sets_edits_aside(self) -> bool:
        return any(_SETS_EDITS_ASIDE.match(step) for step in self.preparations)

    @property
    def changes_something(self) -> bool:
        return any("=" not in step.partition(" ")[0] for step in self.preparations)

    def prepares_more_than(self, earlier: "Command") -> bool:
        """Return whether it adds a step or setting, as `TZ=UTC pytest` does to `pytest`."""
        return bool(self.preparations - earlier.preparations)

    def repeats(self, earlier: "Command") -> bool:
        """Return whether this runs everything that the earlier command ran."""
        ours, theirs = _settings(self), _settings(earlier)
        changes_a_setting = any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())
        if changes_a_setting or self._has_left(earlier.folder):
            return False
        return bool(earlier.steps) and all(
            any(_covers(step, wanted) for step in self.steps) for wanted in earlier.steps
        )

    def _has_left(self, folder: str) -> bool:
        # A shell stays where it is, so with no `cd` before, only a relative one is a move.
        if not self.folder or f"/{self.folder}".endswith(f"/{folder}"):
            return False
        return bool(folder) or not self.folder.startswith(("/", "~"))


def parse_command(line: str) -> Command:
    steps: list[Step] = []
    after_last_step: list[str] = []
    preparations: set[str] = set()
    folder = ""
    for words, separator in _split(line):
        if words[:1] == ["cd"] and not steps:
            folder = " ".join(words[1:]).removeprefix("./").rstrip("/")
        preparations.update(_preparations(words))
        if step := _normalise(words):
            steps.append(step)
            after_last_step = []
        after_last_step.append(separator)
    return Command(
        steps=tuple(steps),
        preparations=frozenset(preparations),
        folder=folder,
        status_is_masked=any(separator not in ("&&", "") for separator in after_last_step),
        failure_is_ignored="||" in after_last_step or "&" in after_last_step,
    )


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


def _split(line: str) -> list[tuple[list[str], str]]:
    """Return each simple command's words, with the separator that follows it."""
    line = _REDIRECTION.sub(" ", line.replace("\\\n", " ")).strip().rstrip(";")
    lexer = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars="&|;")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = line.split()
    commands: list[tuple[list[str], str]] = []
    words: list[str] = []
    for token in tokens:
        if token in _SEPARATORS:
            commands.append((words, token))
            words = []
        else:
            words.append(token)
    return [*commands, (words, "")]


def _normalise(words: list[str]) -> Step:
    """Return a step without its wrappers and cosmetic flags, or () if it is incidental."""
    line = " ".join(words) + " "
    wrappers = _WRAPPERS.match(line)
    words = line[wrappers.end() if wrappers else 0 :].split()
    if not words:
        return ()
    program = re.sub(r"(?<=^python)[\d.]+$", "", words[0].rpartition("/")[2])
    if program in _INCIDENTAL or (program == "git" and _INCIDENTAL_GIT.intersection(words[1:3])):
        return ()
    arguments = (word for word in words[1:] if not _COSMETIC_FLAG.fullmatch(word))
    return (program, *(word.removeprefix("./") for word in arguments))


def _settings(command: Command) -> dict[str, str]:
    pairs = (step.partition("=") for step in command.preparations if _SETTING.match(step))
    return {name: value for name, _, value in pairs}


def _preparations(words: list[str]) -> list[str]:
    """Return what a simple command sets or alters."""
    settings = list(takewhile(_SETTING.match, words[1:] if words[:1] == ["export"] else words))
    step = " ".join(_normalise(words))
    if words[:1] in (["source"], ["."]) or (words[:1] == ["sed"] and "-i" in " ".join(words)):
        return [" ".join(words)]
    alters = _ALTERS.search(step) and not _ONLY_LOOKS.search(step)
    return [s for s in settings if not _COSMETIC_SETTING.match(s)] + ([step] if alters else [])


def _covers(step: Step, wanted: Step) -> bool:
    """Return whether running `step` also runs `wanted`."""
    if step == wanted:
        return True
    # Running a whole suite, or a whole test file, covers any one test in it.
    if step[-1] in _TEST_RUNNERS:
        return wanted[: len(step)] == step
    return step[0] in _TEST_RUNNERS and " ".join(wanted).startswith(
        (" ".join(step) + "::", " ".join(step).rstrip("/") + "/", " ".join(step) + " -k ")
    )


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
