from memory.models.claims import Citation, Claim, Revision
from memory.models.index import Embedding, Entry, Posting, Receipt
from memory.models.sources import Origin, Passage, Session, Source

__all__ = [
    "Citation",
    "Claim",
    "Embedding",
    "Entry",
    "Origin",
    "Passage",
    "Posting",
    "Receipt",
    "Revision",
    "Session",
    "Source",
]
