"""Look through parsed Markdown."""

from collections.abc import Iterator, Sequence

from markdown_it.token import Token

_WORDS = ("text", "code_inline", "wiki_link", "image", "element")
_BREAKS = ("softbreak", "hardbreak")


def inline_tokens(tokens: Sequence[Token], *types: str) -> Iterator[Token]:
    return (child for token in tokens for child in token.children or () if child.type in types)


def plain_text(inline: Token) -> str:
    """Return the words of a heading, a paragraph or an image's label, without their markup."""
    children = inline_tokens([inline], *_WORDS, *_BREAKS)
    return "".join(" " if each.type in _BREAKS else each.content for each in children).strip()
