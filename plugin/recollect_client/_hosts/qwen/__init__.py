from recollect_client._hosts.registry import Host

HOST = Host(
    name="qwen",
    title="Qwen Code",
    program="qwen",
    instructions_file="QWEN.md",
    loaded_files=("AGENTS.md", "QWEN.md"),
)
