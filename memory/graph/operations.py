from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, Operation
from memory.graph import schemas, walking

EXPLORE = Operation(
    name="memory.graph_explore",
    summary="See what is linked to a claim, source, file, symbol or subject, or what is central.",
    input=schemas.ExploreInput,
    output=schemas.ExploreOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=walking.explore,
    reads_only=True,
)

FIND_PATH = Operation(
    name="memory.graph_path",
    summary="Find the shortest chain of links between two claims, files, symbols or subjects.",
    input=schemas.PathInput,
    output=schemas.GraphOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=walking.find_path,
    reads_only=True,
)

ALL = (EXPLORE, FIND_PATH)
