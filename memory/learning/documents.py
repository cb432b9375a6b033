"""Learn by rule from decision records, instructions to agents, and commit messages.

A claim from here is the document's own words. Other documents are left to recall and to a model.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from memory.claims.evidence import Evidence
from memory.claims.outdating import mark_citation_gone
from memory.language.folders import is_instruction_file
from memory.language.sentences import is_question, is_supposition, sentence_spans, sentences
from memory.learning.findings import Finding, record_finding
from memory.models import Claim, Passage, Source

_MOST_FINDINGS = 40
_LONGEST_CLAIM = 600

_FRONT_MATTER = re.compile(r"(?s)--- *\n(?:.*?\n)??--- *(?:\n|\Z)")
# Cursor's and Copilot's keys for the files that a rule is limited to.
_GLOBS = re.compile(r"(?m)^(?:globs|applyTo):(.*(?:\n *- .*)*)")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^\s,\"'\[\]{])+")
_EVERY_FILE = {"*", "**", "**/*"}
_ALWAYS_APPLIES = re.compile(r"(?im)^alwaysApply: *true\b")
_RECORD = re.compile(r"(?i)(?:^|/)(?:adrs?|decisions?|decision-records)/|(?:^|/)adr[-_ ]?\d")
_DECISION_HEADING = re.compile(r"(?i)(?:^| > )(?:\d+\.? )?decisions?(?: outcome)?:?$")
_STATUS = re.compile(r"(?im)^\W*+status\b\W*+(\w[^\n]*)")
_IN_FORCE = re.compile(r"(?i)(?:accepted|approved|adopted|active|decided|implemented)\b")
_REPLACED = re.compile(r"(?i)\b(?:superseded|replaced) by\b|\bdeprecated\b")
_NOT_PROSE = re.compile(
    r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|<!--.*?-->|^(?:#+ |\||[=~-]{3})[^\n]*|^[^\n]+\n[=~-]{3,}$"
)
_BLOCK = re.compile(r"(?m)^ *(?:[-*+] |\d+[.)] )?(\S.*(?:\n(?! *(?:[-*+] |\d+[.)] )) *\S.*)*)")
_RULE = re.compile(
    r"(?i)^\W*(?:always|never|do not|don['\u2019]t|avoid|prefer|only use)\b"
    r"|\b(?:must|never|always)\b"
)
_FIXES = re.compile(r"(?i)(?:fix|hotfix|bugfix|revert|work around)")
_CHOOSES = re.compile(r"(?i)(?:\w+(?:\(.*?\))?!?: )?(?:switch|replace|migrate|drop|use|pin|move)\b")
_GIVES_REASON = re.compile(
    r"(?i)\b(?:because|caused|root cause|due to|otherwise|so that|led to|resulted in)\b"
)


def learn_from_document(source: Source, passages: Sequence[Passage]) -> list[Claim]:
    if source.kind == Source.Kind.COMMIT:
        findings = _from_commit(passages[0])
    elif is_instruction_file(source.path):
        findings = _from_instructions(passages)
    elif _RECORD.search(source.path):
        findings = _from_decision_record(passages)
    else:
        return []
    found = list(islice(findings, _MOST_FINDINGS))
    # A rule that was narrowed, or a record that was superseded, still holds the old words.
    quotes = [item.quote for finding in found for item in finding.evidence]
    earlier = source.citations.filter(claim__origin=Claim.Proposer.RULE, is_gone=False)
    for citation in earlier.exclude(quote__in=quotes):
        mark_citation_gone(citation, by_agent=source.by_agent)
    claims = (record_finding(source, finding, Claim.Proposer.RULE) for finding in found)
    return [claim for claim in claims if claim]


def has_learning_rule(source: Source) -> bool:
    """Return whether any of the rules here reads this source."""
    is_known = bool(is_instruction_file(source.path) or _RECORD.search(source.path))
    return source.kind == Source.Kind.COMMIT or (source.kind == Source.Kind.DOCUMENT and is_known)


def _from_instructions(passages: Sequence[Passage]) -> Iterator[Finding]:
    """Yield each rule. One that the front matter limits to some files says so, and cites that."""
    head = _FRONT_MATTER.match(passages[0].text) if passages else None
    front_matter, limit, limit_evidence = head[0] if head else "", "", []
    if (line := _GLOBS.search(front_matter)) and not _ALWAYS_APPLIES.search(front_matter):
        globs = [glob for glob in _GLOB.findall(line[1]) if glob not in ("-", "null")]
        if globs and _EVERY_FILE.isdisjoint(globs):
            limit = f"For {', '.join(f'`{glob}`' for glob in globs)}: "
            limit_evidence = [Evidence(line[0].strip(), passages[0])]
    for passage in passages:
        for block in _blocks(passage.text.removeprefix(front_matter)):
            is_whole = len(block) <= _LONGEST_CLAIM and not block.endswith(":")
            if is_whole and len(block.split()) > 2 and _RULE.search(block) and _is_firm(block):
                evidence = [Evidence(block, passage), *limit_evidence]
                yield Finding(Claim.Kind.CONSTRAINT, limit + _unwrapped(block), evidence)


def _from_decision_record(passages: Sequence[Passage]) -> Iterator[Finding]:
    """Yield the decision. It cites the status too, so it goes to review when that changes."""
    statuses = [(found, p) for p in passages[:4] if (found := _STATUS.search(p.text))][:1]
    if any(
        not _IN_FORCE.match(found[1]) or _REPLACED.search(p.text[found.start() :][:200])
        for found, p in statuses
    ):
        return
    sections = (passage for passage in passages if _DECISION_HEADING.search(passage.heading))
    passage = next(sections, None)
    if passage is None or not (blocks := list(_blocks(passage.text))):
        return
    # "We will use:" has its substance in the list below it.
    last = blocks[-1] if blocks[0].endswith(":") else blocks[0]
    start = passage.text.index(blocks[0])
    quote = _opening(passage.text[start : passage.text.index(last, start) + len(last)])
    if quote and _is_firm(quote):
        status = [Evidence(found[0].strip(), p) for found, p in statuses]
        yield Finding(Claim.Kind.DECISION, _unwrapped(quote), [Evidence(quote, passage), *status])


def _from_commit(passage: Passage) -> Iterator[Finding]:
    subject, _, body = passage.text.partition("\n\n")
    reason = _opening(body.partition("\n\n")[0])
    is_fix = _FIXES.match(subject)
    if (is_fix or _CHOOSES.match(subject)) and _GIVES_REASON.search(reason) and _is_firm(reason):
        yield Finding(
            Claim.Kind.FIX if is_fix else Claim.Kind.DECISION,
            f"{_unwrapped(subject).rstrip('.')}. {_unwrapped(reason)}",
            [Evidence(f"{subject}\n\n{reason}", passage)],
        )


def _blocks(text: str) -> Iterator[str]:
    """Yield the paragraphs and list items."""
    prose = _NOT_PROSE.sub("\n", text)
    blocks = (block[1].rstrip() for block in _BLOCK.finditer(prose))
    return (block for block in blocks if block in text)


def _opening(text: str) -> str:
    """Return as many whole sentences as fit a claim."""
    ends = [end for _, end in sentence_spans(text.replace("\n", " ")) if end <= _LONGEST_CLAIM]
    return text[: max(ends, default=0)]


def _is_firm(text: str) -> bool:
    """Return whether no sentence asks or supposes."""
    parts = sentences(_unwrapped(text))
    return not any(is_question(part) or is_supposition(part) for part in parts)


def _unwrapped(text: str) -> str:
    return " ".join(text.split())
