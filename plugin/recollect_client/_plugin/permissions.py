"""The tools that run without a host's permission prompt. None acts outside the Brain's memory.

Each is named in full, since a wildcard could come to cover `mcp.call`.
"""

UNPROMPTED_TOOLS = (
    *("memory.recall", "memory.inspect", "memory.list", "memory.history", "memory.predicates"),
    *("memory.graph_explore", "memory.graph_path"),
    *("memory.contribute", "memory.handover", "memory.forget", "memory.feedback"),
    *("source.inspect", "workspace.list"),
)


def host_names(prefix: str) -> list[str]:
    """Return the tools' names in a host that writes each dot as an underscore."""
    return [prefix + tool.replace(".", "_") for tool in UNPROMPTED_TOOLS]
