"""Telling a prompt's subject from the words with which people steer any session."""

import re

from memory.language.terms import EXACT, terms_of

# What people type to move a session along.
CHATTER = frozenset(
    terms_of(
        """again agreed ahead all alright awesome bye carry cheers continue cool correct done fine
        go good got great hello hey hi keep going lgtm looks morning much next nice no nope now ok
        okay perfect proceed retry right run sorry sounds stop sure thank thanks thx try wait works
        yeah yep yes"""
    )
)
# With these words it is an errand, which a search may still be about.
_STEERING = CHATTER.union(
    terms_of(
        """actually add address amend apply approach both branch bug build change check ci clean
        code comment commit create current debug diff don't else error everything fail failure
        feedback file finish first fix format get git give help hmm implement issue item last latest
        let like lint main make maybe merge message more need new not number one open option other
        out pass plan pls point pr pull push quick ready rebase remaining request rerun rest resume
        revert review same second see ship show start status step still stuff summarize summary task
        tell test thing think third three two undo up update use want"""
    )
)
_HERE = re.compile(r"(?i)\b(?:in|for|on) this (?:repo|repository|project|code ?base)\b")
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?!\S)")


def without_slash_command(prompt: str) -> str:
    """Drop the name of a slash command, and keep its arguments."""
    return _SLASH_COMMAND.sub("", prompt).strip()


def is_about_this_repository(text: str) -> bool:
    return bool(_HERE.search(text))


def topic_terms(text: str) -> set[str]:
    """Return the terms that say what a text is about. An errand such as "commit this" has none."""
    return {term for term in terms_of(text) if is_topical(term)}


def is_topical(term: str) -> bool:
    return term not in _STEERING and not term.removeprefix(EXACT).isdigit()
