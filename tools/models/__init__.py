from tools.models.calls import Call, State
from tools.models.connections import Connection, Runner, Tool
from tools.models.groups import TeamGrant, ToolGroup, ToolRight, UserGrant
from tools.models.vaults import Vault, VaultPrefix

__all__ = [
    "Call",
    "Connection",
    "Runner",
    "State",
    "TeamGrant",
    "Tool",
    "ToolGroup",
    "ToolRight",
    "UserGrant",
    "Vault",
    "VaultPrefix",
]
