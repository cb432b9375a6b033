"""A `claims` fence, which shows a live list of claims in place of its options."""

from collections.abc import Sequence
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_MOST_LISTS = 10


def plugin(parser: MarkdownIt) -> None:
    parser.core.ruler.push("find_claim_lists", _find)
    parser.add_render_rule("claim_list", _render)


def fault(message: str) -> SafeString:
    return format_html('<p class="notice bad">This list of claims cannot be shown. {}</p>', message)


def _find(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "fence" and token.info.lower().split()[:1] == ["claims"]:
            token.type = "claim_list"


def _render(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    env["claim_lists"] = env.get("claim_lists", 0) + 1
    if env["claim_lists"] > _MOST_LISTS:
        return fault(f"A page shows at most {_MOST_LISTS} lists.")
    if len(tokens[index].info.split()) > 1:
        return fault("Put each option on a line of its own, below the word claims.")
    context = env["context"]
    return str(context.list_claims(tokens[index].content, context.new_tab))
