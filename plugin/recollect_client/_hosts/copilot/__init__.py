from recollect_client._hosts.registry import Host

HOST = Host(
    name="copilot",
    title="GitHub Copilot CLI",
    program="copilot",
    instructions_file="copilot-instructions.md",
    loaded_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
)
