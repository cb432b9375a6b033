"""On the real server, since a snapshot needs real transactions."""

from tests.support.exports import files_in, records_in

# The zip's first bytes are written after the snapshot has begun, and before any claim is read.
SCRIPT = """
import io
from brains.models import Brain
from config.exports.exporting import export_for_operator
from recollect_client.client import Client

class Interrupted(io.FileIO):
    def write(self, data):
        if not self.tell() and not hasattr(self, "claim"):
            self.claim = Client(*{client!r}).call("memory.contribute", text="Logs go to Loki.")
        return super().write(data)

with Interrupted({path!r}, "w") as file:
    export_for_operator(Brain.objects.get(slug={slug!r}), file, private=False)
"""


def test_a_write_during_an_export_succeeds_and_is_not_in_it(
    server, brain, brain_and_token, tmp_path
):
    brain.call("memory.contribute", text="Backups run at noon.")
    path, client = str(tmp_path / "brain.zip"), (server.url, *brain_and_token)

    server.manage("shell", "-c", SCRIPT.format(client=client, path=path, slug=brain_and_token[0]))

    assert len(brain.call("memory.list")["items"]) == 2
    files = files_in(path)
    assert [claim["text"] for claim in records_in(files, "claims")] == ["Backups run at noon."]
    assert "Loki" not in files["claims/active.md"]
