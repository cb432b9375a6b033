"""The one event model: what an agent did, in terms that no host owns.

A host's adapter fills these in with raw text. `_hook.capture` decides what may leave the machine.
"""

from typing import Any, NamedTuple

# An activity as it is queued and uploaded, and how many characters each of its fields may keep.
Event = dict[str, Any]
LONG_TEXT = 16_000
SHORT_TEXT = 4_000


class SessionStart(NamedTuple):
    source: str


class SubagentStart(NamedTuple):
    source: str = "startup"


class Prompt(NamedTuple):
    text: str


class Reply(NamedTuple):
    text: str
    # True for the agent's words that do not end a turn, such as a remark or a plan.
    interim: bool = False


class Command(NamedTuple):
    command: str
    output: str
    ok: bool
    exit_code: int | None
    # False for a command that was interrupted or left running, whose outcome proves nothing.
    finished: bool


class Edit(NamedTuple):
    path: str
    before: str
    after: str
    # The whole file before the edit, where the host gives it. It is only inspected.
    original: str


class Read(NamedTuple):
    path: str


class ToolCall(NamedTuple):
    tool: str
    input: str
    output: str
    ok: bool
    remote: bool
    # The files, folders and patterns that the call was pointed at.
    paths: list[str]


class Save(NamedTuple):
    """The agent has contributed a claim or written a handover."""

    # For the user: its kind, status and link.
    summary: str = ""


class SessionEnd(NamedTuple):
    pass


class Load(NamedTuple):
    """The host is about to look for skills, and has no session yet."""


class Unload(NamedTuple):
    """The host has no more use for its skills."""


Start = SessionStart | SubagentStart
ToolUse = Command | Edit | Read | ToolCall
Activity = Start | Prompt | Reply | ToolUse | Save | SessionEnd | Load | Unload


class HostEvent(NamedTuple):
    session_id: str
    working_folder: str
    # Where the session began, if the host says so.
    project_folder: str | None
    # One payload may hold several, as a patch of three files does.
    activities: list[Activity]
    in_subagent: bool = False
    # The subagent's id.
    subagent: str = ""
    # What holds the skills, where that is not the session.
    instance_id: str = ""
    # The path of the session's JSON Lines file, where the host keeps one.
    transcript: str = ""
    # True if the activities are the parts of a prompt, whoever wrote them.
    is_prompt: bool = False
    # True for a prompt that a timer sent.
    is_scheduled: bool = False
    # Prompts that the agent has set to fire later. They will come with no mark.
    schedules: tuple[str, ...] = ()
    # True at the end of a turn that a person attends, and in which tools may write.
    may_continue: bool = False
    # True where the host does not say whether a person attends. A second prompt then shows it.
    may_be_headless: bool = False
    # True at the end of a turn, in a host whose headless runs report no start and no end.
    may_end_session: bool = False
    # False where the host would drop the answer's context, which then comes with a later hook.
    takes_context: bool = True
    # True where a run's first prompt brings the briefing, because its start cannot be relied on.
    briefs_at_prompt: bool = False
    # False where the host would drop a line for the person, which then waits likewise.
    shows_messages: bool = True


class InstalledSkill(NamedTuple):
    name: str
    description: str
    path: str


class Answer(NamedTuple):
    """`context` is for the model, and `notice` and `summary` for the person."""

    context: str = ""
    notice: str = ""
    # The team's skills, if they were brought up to date just now.
    skills: list[InstalledSkill] | None = None
    skills_changed: bool = False
    # The text with which the host is to continue the turn.
    checkpoint: str = ""
    # One line on what was recalled or saved. Unlike a notice, it is shown only to someone present.
    summary: str = ""
