"""Finishing a half-typed word from the index, for a search that runs on every keystroke."""

import re

from brains.actors import Actor
from brains.scopes import ScopedInput, resolve_scope
from memory.language.terms import fold, terms_of
from memory.recall.corpus import open_corpus

_SHORTEST, _LONGEST = 3, 60
# Terms are stems, so typing may also have run past one: "deploym" is on its way to "deploy".
_MOST_SUFFIX = 4
_COMPLETE = """
    SELECT term FROM memory_tally
    WHERE shelf_id = ANY(%(shelves)s::bigint[])
        AND (starts_with(term, %(typed)s::text) OR term = ANY(%(stems)s::text[]))
    GROUP BY term HAVING sum(entries) > 0
    ORDER BY starts_with(term, %(typed)s::text) DESC, sum(entries) DESC, term LIMIT 1
"""


def complete_last_word(actor: Actor, query: str, scope: ScopedInput) -> str | None:
    """The query with that word finished, from what the actor may recall and nothing else."""
    word = re.split(r"[\W_]", query)[-1]
    typed = fold(word)
    if not (_SHORTEST <= len(typed) <= _LONGEST and typed.isalpha()):
        return None
    stems = [typed[:end] for end in range(max(4, len(typed) - _MOST_SUFFIX), len(typed))]
    corpus = open_corpus(actor, resolve_scope(actor, scope))
    for (term,) in corpus.fetch(_COMPLETE, typed=typed, stems=stems):
        # Stemming a stem may shorten it again, which an added "e" prevents.
        ending = "" if term in terms_of(term) else "e"
        return None if term in terms_of(word) else query.removesuffix(word) + term + ending
    return None
