"""A handover: where a substantial session stands, for whoever picks the work up."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from memory.claims.evidence import Evidence
from memory.language.sentences import is_question, sentences
from memory.language.stance import content_terms
from memory.learning.findings import Finding, as_code, quote_from
from memory.learning.fixes import unsolved_failures
from memory.learning.statements import find_statements
from memory.learning.turns import turns_of
from memory.models import Claim, Passage

_MOST_FILES = 10
_MOST_SENTENCES = 3
_LONGEST_SENTENCE = 300

_DEAD_END = re.compile(
    r"""\b(?:(?:did|does)(?:\ not|n't)\ (?:help|work|fix|matter) | no\ (?:luck|effect|difference)
      | dead\ end | reverted | rolled\ back | backed\ out | abandoned | gave\ up | ruled\ out
      | made\ \w+\ worse
      | tried\b.*\bbut)""",
    re.IGNORECASE | re.VERBOSE,
)
_NEXT_STEP = re.compile(
    r"""\b(?:(?<!the\ )next(?!\.js|\ to\b) | next\ (?:step|thing|task) | to[- ]?do
      | still(?!\ (?:pass|work|green|succeed|build|compile))
      | remain(?:s|ing)(?!\ (?:unchanged|the\ same|green|intact)) | left\ to | follow[- ]up | yet
      | outstanding | pending
      | (?:have|has)(?:\ not|n't) | you(?:'ll|\ will)?\ (?:need|should))\b""",
    re.IGNORECASE | re.VERBOSE,
)
_TO_THE_USER = re.compile(r"(?i)\b(?:you|your|i['\u2019]ll|i will|noted|prefer\w*)\b")
_HEADING = re.compile(r"#+ .*|\*\*[^*]+\*\*:?|[^.!?]{1,40}:")
_LABEL = re.compile(r"(?i)^(?:[-*•]\s+|\d+[.)]\s+|next(?: steps?)?:\s*)")

Part = tuple[str, Evidence]


def is_substantial(passages: Sequence[Passage]) -> bool:
    files = {passage.target for passage in passages if passage.kind == Passage.Kind.EDIT}
    steps = sum(passage.kind in (Passage.Kind.EDIT, Passage.Kind.COMMAND) for passage in passages)
    return steps >= {0: 15, 1: 5}.get(len(files), 3)


def compose_handover(
    passages: Sequence[Passage], is_outside: Callable[[str], bool]
) -> Finding | None:
    """The agent's sentences are copied, except those that repeat outside content."""
    turns = list(turns_of(passages))
    # A greeting is no goal.
    goals = ((t.request, t.prompt) for t in turns if t.actions or len(content_terms(t.request)) > 1)
    personal = {
        term
        for finding in find_statements(passages)
        if finding.personal
        for term in content_terms(finding.text)
    }
    sections: dict[str, list[Part]] = {
        "Goal": next(([(goal, Evidence(goal, prompt))] for goal, prompt in goals if goal), []),
        "Done": [],
        "Dead ends": [],
        "Next steps": [],
    }
    replies = [turn.reply for turn in turns if turn.reply and turn.actions]
    for reply in replies:
        for section, sentence in _sort_sentences(reply.text):
            # Teammates read this, and an agent often repeats what its user said of themselves.
            if _TO_THE_USER.search(sentence) and personal & content_terms(sentence):
                continue
            # What was left to do in an earlier turn may since have been done.
            if (section != "Next steps" or reply is replies[-1]) and not is_outside(sentence):
                sections[section].append((sentence, Evidence(sentence, reply)))
    sections = {name: parts[-_MOST_SENTENCES:] for name, parts in sections.items()}
    sections["Next steps"] += [
        (
            f"{as_code(run.passage.target, 100)} still fails.",
            quote_from(run.passage, run.error, 400),
        )
        for run in unsolved_failures(passages)[-2:]
    ]
    edits = {p.target: p for p in passages if p.kind == Passage.Kind.EDIT}
    sections["Files"] = [
        (as_code(path, 100), quote_from(edit, limit=300))
        for path, edit in list(edits.items())[-_MOST_FILES:]
    ]
    evidence = [cited for parts in sections.values() for _, cited in parts]
    text = format_handover({name: [said for said, _ in parts] for name, parts in sections.items()})
    return Finding(Claim.Kind.HANDOVER, text, evidence) if evidence else None


def format_handover(sections: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(
        f"{name}: {', '.join(parts) if name == 'Files' else ' '.join(map(_closed, parts))}"
        for name, parts in sections.items()
        if parts
    )


def _closed(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?", "。")) else f"{sentence.rstrip(':')}."


def _sort_sentences(reply: str) -> Iterator[tuple[str, str]]:
    """Each sentence with its section, by its own wording or by the heading above it."""
    under, done = "Done", 0
    for sentence in sentences(re.sub(r"(?s)```.*?(?:```|\Z)", "\n", reply)):
        named = (
            "Dead ends"
            if _DEAD_END.search(sentence)
            else "Next steps"
            if _NEXT_STEP.search(sentence)
            else None
        )
        if _HEADING.fullmatch(sentence):
            under = named or "Done"
        elif (
            len(sentence) <= _LONGEST_SENTENCE
            and not is_question(sentence)
            and re.search(r"[^\W\d]", sentence)
        ):
            section = named or under
            done += section == "Done"
            # A reply opens with its summary, and the details that follow would crowd it out.
            if section != "Done" or done <= _MOST_SENTENCES:
                yield section, _LABEL.sub("", sentence)
