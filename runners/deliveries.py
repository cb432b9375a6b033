"""Take back what the server sent in answers that a hook never handed to its agent."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from coordination.sessions import take_back_news
from memory.delivery.lost import LostMemory, take_back_memory
from skills.delivery import take_back_instructions


class Owed(NamedTuple):
    """What an agent should have had, and gets with this answer."""

    memory: LostMemory = LostMemory()
    instructions: bool = False
    warned_paths: Sequence[str] = ()


def take_back(task_id: UUID, keys: list[str], *, subagent: str = "") -> Owed:
    """Forget that these answers were sent. A key that is unknown, or named again, does nothing."""
    if not keys:
        return Owed()
    return Owed(
        take_back_memory(task_id, keys, subagent=subagent),
        take_back_instructions(task_id, keys),
        take_back_news(task_id, keys, in_subagent=bool(subagent)),
    )
