from memory.models.claims import (
    ENDED,
    RECALLED,
    RETIRED,
    Anchor,
    Basis,
    Change,
    Citation,
    Claim,
    Conflict,
    Decision,
    Predicate,
    ReasonCode,
    Revision,
)
from memory.models.generations import Generation
from memory.models.graph import GraphSummary
from memory.models.index import Delivery, Embedding, Entry, Posting, Receipt, Shelf, Tally
from memory.models.pages import Page, PageLink, PageRevision
from memory.models.policies import CapturePolicy, ModelPolicy, ModelWork, Provider, Spend
from memory.models.sources import Origin, Passage, Session, Source
from memory.models.trees import Branch, Exclusion, File, Import, Symbol, Tree
from memory.models.usage import Feedback, Use, open_disputes

__all__ = [
    "ENDED",
    "RECALLED",
    "RETIRED",
    "Anchor",
    "Basis",
    "Branch",
    "CapturePolicy",
    "Change",
    "Citation",
    "Claim",
    "Conflict",
    "Decision",
    "Delivery",
    "Embedding",
    "Entry",
    "Exclusion",
    "Feedback",
    "File",
    "Generation",
    "GraphSummary",
    "Import",
    "ModelPolicy",
    "ModelWork",
    "Origin",
    "Page",
    "PageLink",
    "PageRevision",
    "Passage",
    "Posting",
    "Predicate",
    "Provider",
    "ReasonCode",
    "Receipt",
    "Revision",
    "Session",
    "Shelf",
    "Source",
    "Spend",
    "Symbol",
    "Tally",
    "Tree",
    "Use",
    "open_disputes",
]
