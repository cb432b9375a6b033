from recollect_client._hosts.registry import Host

HOST = Host(name="codex", title="Codex", program="codex")
