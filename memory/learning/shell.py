"""Reading a shell command: which programs it runs, and whether its exit status can be believed."""

import re
import shlex
from dataclasses import dataclass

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
_REDIRECTION = re.compile(r"(?:\d|&)?>>?\s*(?:&\d|/dev/null)")
_SEPARATORS = frozenset({"&&", "||", "|", "|&", ";", "&"})


@dataclass(frozen=True)
class Command:
    steps: tuple[Step, ...]
    status_is_masked: bool
    failure_is_ignored: bool

    def repeats(self, earlier: "Command") -> bool:
        """Whether this runs everything that the earlier command ran."""
        return bool(earlier.steps) and all(
            any(_covers(step, wanted) for step in self.steps) for wanted in earlier.steps
        )


def parse_command(line: str) -> Command:
    steps: list[Step] = []
    after_last_step: list[str] = []
    for words, separator in _split(line):
        if step := _essence(words):
            steps.append(step)
            after_last_step = []
        after_last_step.append(separator)
    return Command(
        steps=tuple(steps),
        status_is_masked=any(separator not in ("&&", "") for separator in after_last_step),
        failure_is_ignored="||" in after_last_step or "&" in after_last_step,
    )


def _split(line: str) -> list[tuple[list[str], str]]:
    """Each simple command's words, with the separator that follows it."""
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


def _essence(words: list[str]) -> Step:
    """A step without what leaves its result unchanged. Empty if it is incidental."""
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


def _covers(step: Step, wanted: Step) -> bool:
    if step == wanted:
        return True
    # Running a whole suite, or a whole test file, covers any one test in it.
    if step[-1] in _TEST_RUNNERS:
        return wanted[: len(step)] == step
    return step[0] in _TEST_RUNNERS and " ".join(wanted).startswith(
        (" ".join(step) + "::", " ".join(step).rstrip("/") + "/", " ".join(step) + " -k ")
    )
