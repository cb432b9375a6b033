from recollect_client._hosts.registry import Host

HOST = Host(name="opencode", title="OpenCode", program="opencode")
