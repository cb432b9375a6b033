from tools.models.accounts import Account
from tools.models.calls import Call, Runner, State
from tools.models.connections import VAULT_PATH, Auth, Connection, Tool, Vault, VaultPrefix
from tools.models.groups import TeamGrant, ToolGroup, ToolRight, UserGrant
from tools.models.rules import ArgumentRule
from tools.models.vectors import ToolVector

__all__ = [
    "VAULT_PATH",
    "Account",
    "ArgumentRule",
    "Auth",
    "Call",
    "Connection",
    "Runner",
    "State",
    "TeamGrant",
    "Tool",
    "ToolGroup",
    "ToolRight",
    "ToolVector",
    "UserGrant",
    "Vault",
    "VaultPrefix",
]
