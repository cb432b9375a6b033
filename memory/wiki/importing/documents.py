"""A page that is to be imported, and what is noted on the way."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum, auto

from memory.models.pages import slug_of

_MOST_NOTES, _LONGEST_NOTE = 20, 300


class Format(Enum):
    MARKDOWN = auto()
    OBSIDIAN = auto()
    EXPORT = auto()
    NOTION = auto()
    NOTION_DATABASE = auto()
    CONFLUENCE = auto()
    FOLDER = auto()


@dataclass(eq=False)
class Document:
    path: str
    format: Format
    title: str
    # What stays the same from one export to the next: the tool's id, or else the path.
    identity: str
    source: str = ""
    aliases: list[str] = field(default_factory=list)
    parent: "Document | None" = None

    @property
    def key(self) -> str:
        return hashlib.sha256(self.identity.encode()).hexdigest()

    @property
    def name(self) -> str:
        return slug_of(self.title)

    def lineage(self) -> list["Document"]:
        """Return the documents above this one, from the top, and then this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]


class Notes:
    """What could not be converted on one page, each thing once."""

    def __init__(self) -> None:
        self._notes: dict[str, None] = {}

    def add(self, note: str) -> None:
        self._notes[" ".join(note[:_LONGEST_NOTE].split())] = None

    def listed(self) -> list[str]:
        notes = list(self._notes)
        more = len(notes) - _MOST_NOTES
        return [*notes[:_MOST_NOTES], f"And {more:,} more."] if more > 0 else notes
