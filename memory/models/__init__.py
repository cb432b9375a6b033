from memory.models.claims import RECALLED, Citation, Claim, Conflict, Predicate, Revision
from memory.models.generations import Generation
from memory.models.index import Embedding, Entry, Posting, Receipt, Shelf, Tally
from memory.models.policies import CapturePolicy, ModelPolicy, ModelWork, Provider, Spend
from memory.models.sources import Origin, Passage, Session, Source

__all__ = [
    "RECALLED",
    "CapturePolicy",
    "Citation",
    "Claim",
    "Conflict",
    "Embedding",
    "Entry",
    "Generation",
    "ModelPolicy",
    "ModelWork",
    "Origin",
    "Passage",
    "Posting",
    "Predicate",
    "Provider",
    "Receipt",
    "Revision",
    "Session",
    "Shelf",
    "Source",
    "Spend",
    "Tally",
]
