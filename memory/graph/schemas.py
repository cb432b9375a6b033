from datetime import datetime
from enum import StrEnum

from pydantic import Field

from brains.core.schemas import Output
from brains.core.scopes import ScopedInput

_NAMING = "A node's id, a claim's or source's id, a path, a symbol or a subject."


class NodeKind(StrEnum):
    CLAIM = "claim"
    SOURCE = "source"
    FILE = "file"
    SYMBOL = "symbol"
    SUBJECT = "subject"


class EdgeKind(StrEnum):
    CITES = "cites"
    SUPERSEDES = "supersedes"
    CONFLICTS = "conflicts"
    ABOUT = "about"
    DEFINES = "defines"
    IMPORTS = "imports"


class WalkInput(ScopedInput):
    edges: list[EdgeKind] | None = Field(
        None, min_length=1, max_length=20, description="Default: all."
    )


class ExploreInput(WalkInput):
    node: str | None = Field(
        None, max_length=800, description=f"{_NAMING} Without it: the most central nodes."
    )
    depth: int = Field(1, ge=1, le=3)
    limit: int = Field(40, ge=1, le=200, description="The most nodes.")


class PathInput(WalkInput):
    start: str = Field(min_length=1, max_length=800, description=_NAMING)
    end: str = Field(min_length=1, max_length=800)
    depth: int = Field(4, ge=1, le=6, description="The most edges.")


class NodeOutput(Output):
    id: str
    kind: NodeKind
    label: str
    detail: str | None = Field(None, description="A claim's kind and status, a symbol's place.")
    url: str | None = None


class EdgeOutput(Output):
    start: str
    kind: EdgeKind
    end: str


class GraphOutput(Output):
    nodes: list[NodeOutput] = Field(description="Nearest first. A path's are in its order.")
    edges: list[EdgeOutput]
    truncated: bool = Field(description="Whether a bound cut the walk short.")


class CommunityOutput(Output):
    size: int
    central: list[NodeOutput]


class ExploreOutput(GraphOutput):
    communities: list[CommunityOutput] = Field([], description="Only without `node`.")
    computed_at: datetime | None = None
