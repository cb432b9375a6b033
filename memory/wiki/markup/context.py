"""What a text needs from outside itself to be shown."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from memory.wiki.linking import Destination


class File(NamedTuple):
    address: str
    is_image: bool


class Context(NamedTuple):
    brain_slug: str
    # Maps those of the links that lead to a page. It is called once for a text.
    find_pages: Callable[[set[str]], Mapping[str, Destination]]
    # The page's attachments, by the key of their name.
    files: Mapping[str, File]
    # Renders a `claims` block from its options, and whether its links open in a new tab.
    list_claims: Callable[[str, bool], str] = lambda options, new_tab: ""
    can_tick: bool = False
    new_tab: bool = False
