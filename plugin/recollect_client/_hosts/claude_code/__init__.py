from recollect_client._hosts.registry import Host

HOST = Host(
    name="claude-code",
    title="Claude Code",
    program="claude",
    project_variable="CLAUDE_PROJECT_DIR",
    call_id_key="claudecode/toolUseId",
    instructions_file="CLAUDE.md",
    loaded_files=("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"),
)
