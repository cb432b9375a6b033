from recollect_client._hosts.registry import Host

HOST = Host(
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    instructions_file="GEMINI.md",
    loaded_files=("GEMINI.md",),
)
