from recollect_client._hosts.registry import Host

HOST = Host(name="cursor", title="Cursor", program="cursor", project_variable="CURSOR_PROJECT_DIR")
