"""The export format. It shares nothing with the models, because it has to outlive their changes.

Any change in this package raises VERSION, and must leave every earlier version readable.
"""

from config.exports.records.base import Part, Record
from config.exports.records.claims import (
    Anchor,
    Citation,
    Claim,
    ClaimKind,
    ClaimRevision,
    Feedback,
    Predicate,
    Status,
)
from config.exports.records.manifest import (
    FORMAT,
    MANIFEST,
    VERSION,
    Brain,
    CapturePolicy,
    ErasedSession,
    Manifest,
    ModelPolicy,
)
from config.exports.records.skills import Skill, SkillRevision
from config.exports.records.sources import (
    Exclusion,
    File,
    Passage,
    Person,
    Repository,
    Session,
    Source,
    Symbol,
    Tree,
)
from config.exports.records.wiki import Attachment, Comment, Page, PageRevision, Proposal, Upkeep

__all__ = [
    "FORMAT",
    "KINDS",
    "MANIFEST",
    "VERSION",
    "Anchor",
    "Attachment",
    "Brain",
    "CapturePolicy",
    "Citation",
    "Claim",
    "ClaimKind",
    "ClaimRevision",
    "Comment",
    "ErasedSession",
    "Exclusion",
    "Feedback",
    "File",
    "Manifest",
    "ModelPolicy",
    "Page",
    "PageRevision",
    "Part",
    "Passage",
    "Person",
    "Predicate",
    "Proposal",
    "Record",
    "Repository",
    "Session",
    "Skill",
    "SkillRevision",
    "Source",
    "Status",
    "Symbol",
    "Tree",
    "Upkeep",
    "summarise",
]

KINDS: tuple[type[Record], ...] = (
    *(Person, Repository, Predicate, Tree, Source, Passage, File, Claim),
    *(Page, PageRevision, Attachment, Skill, SkillRevision),
    *(Comment, Proposal),
)


def summarise(manifest: Manifest) -> str:
    """Return the counts of the main kinds of record, as a sentence."""
    kinds = (Claim, Source, Passage, Page, Skill)
    counts = (f"{k.__name__.lower()}s: {manifest.counts.get(k.file, 0):,}" for k in kinds)
    return f"{', '.join(counts).capitalize()}."
