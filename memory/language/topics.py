"""Telling a prompt's subject from the words with which people steer any session."""

import re

from memory.language.terms import EXACT, terms_of

_STEERING = frozenset(
    terms_of(
        """actually add address again agreed ahead all alright amend apply approach awesome both
        branch bug build change check cheers ci clean code comment commit continue cool correct
        create current debug diff don't done else error everything fail failure feedback file fine
        finish first fix format get git give go good got great hello help hey hi hmm implement issue
        item keep last latest let lgtm like lint look main make maybe merge message more much need
        new next nice no nope not now number ok okay one open option other out pass perfect plan pls
        point pr proceed pull push quick ready rebase remaining request rerun rest resume retry
        revert review right run same second see ship show sorry sounds start status step still stop
        stuff summarize summary sure task tell test thank thanks thing think third three thx try two
        undo up update use wait want work yeah yep yes"""
    )
)
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?!\S)")


def without_slash_command(prompt: str) -> str:
    """Drop the name of a slash command, and keep its arguments."""
    return _SLASH_COMMAND.sub("", prompt).strip()


def topic_terms(text: str) -> set[str]:
    """Return the terms that say what a text is about. An errand such as "commit this" has none."""
    return {term for term in terms_of(text) if is_topical(term)}


def is_topical(term: str) -> bool:
    return term not in _STEERING and not term.removeprefix(EXACT).isdigit()
