from tools.models.accounts import Account
from tools.models.calls import Call, Runner, State
from tools.models.connections import VAULT_PATH, Auth, Connection, Tool, Vault, VaultPrefix
from tools.models.groups import TeamGrant, ToolGroup, ToolRight, UserGrant

__all__ = [
    "VAULT_PATH",
    "Account",
    "Auth",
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
