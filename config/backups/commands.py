"""The commands' arguments. Their code loads only when one runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers


def add_backup_commands(commands: Subparsers) -> None:
    pass
