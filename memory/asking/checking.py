"""A model's sentence is shown only if its quotes say it, and it passes the checks of a claim."""

from collections.abc import Mapping

from django.contrib.auth.models import User

from brains.text import scrub_written
from memory.asking.schemas import AnswerCitation, Fault, Sentence
from memory.claims.checks import is_supported
from memory.claims.evidence import locate_among
from memory.llm.prompts import WrittenSentence
from memory.models import Claim, Passage
from recollect_client._text import clean_text

_MOST_SENTENCES = 12
_MOST_QUOTES = 8
_SENTENCE_CHARACTERS = 1000


def check_answer(
    written: list[WrittenSentence], given: Mapping[int, Passage], asker: User
) -> tuple[list[Sentence], list[Fault]]:
    results = [_check(sentence, given, asker) for sentence in written[:_MOST_SENTENCES]]
    results += [Fault.TOO_LONG] * len(written[_MOST_SENTENCES:])
    return (
        [result for result in results if isinstance(result, Sentence)],
        [result for result in results if isinstance(result, Fault)],
    )


def _check(written: WrittenSentence, given: Mapping[int, Passage], asker: User) -> Sentence | Fault:
    if len(written.text) > _SENTENCE_CHARACTERS or len(written.quotes) > _MOST_QUOTES:
        return Fault.TOO_LONG
    if not written.quotes:
        return Fault.UNCITED
    if any(cited.evidence not in given for cited in written.quotes):
        return Fault.UNKNOWN_EVIDENCE
    found = [locate_among(cited.quote, [given[cited.evidence]]) for cited in written.quotes]
    if not all(item.passage and item.quote for item in found):
        return Fault.MISQUOTED
    text = scrub_written(clean_text(written.text)).strip()
    draft = Claim(text=text, kind=Claim.Kind.NOTE, origin=Claim.Proposer.MODEL, author=asker)
    if not is_supported(draft, found):
        return Fault.UNSUPPORTED
    citations = (
        AnswerCitation(evidence=cited.evidence, quote=item.quote)
        for cited, item in zip(written.quotes, found, strict=True)
    )
    return Sentence(text=text, citations=list(dict.fromkeys(citations)))
