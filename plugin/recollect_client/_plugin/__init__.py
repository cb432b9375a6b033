"""The one plugin package, and how each host takes it in and lets it go."""

from recollect_client._plugin.claude_code import ClaudeCode
from recollect_client._plugin.codex import Codex
from recollect_client._plugin.installer import Installer
from recollect_client._plugin.opencode import OpenCode

INSTALLERS: dict[str, Installer] = {each.host: each for each in (ClaudeCode(), Codex(), OpenCode())}
