"""`recollect wiki import`, against a real server."""

import json
import os

from tests.plugin.gateway import refuse
from tests.support.zips import write_folder, zip_of


def test_a_folder_larger_than_a_request_is_previewed_imported_and_resumed(
    online, brain, gateway, tmp_path
):
    files = {
        f"notes/{n:02}.md": f"# Note {n:02}\n\n[Next]({(n + 1) % 24:02}.md)" for n in range(24)
    }
    files |= {f"{name}.gif": b"GIF89a" + os.urandom(7 * 2**20) for name in "ab"}
    files |= {"zoo.md": "![a](a.gif) ![b](b.gif) [c](link.txt)", "spare.gif": b"GIF89a"}
    folder = write_folder(tmp_path / "docs", files)
    (folder / "link.txt").symlink_to(folder / "zoo.md")
    brain.call("page.create", title="Handbook")
    command = ("wiki", "import", str(folder), "--parent", "Handbook")

    preview = online.recollect(*command, "--preview")
    assert "Would create 26 pages" in preview.stdout, preview.stderr
    assert len(brain.call("page.list")["items"]) == 1

    gateway.fault = lambda handler, request: (
        refuse(502)(handler, request) if handler.path.endswith("attachment/add") else None
    )
    stopped = online.recollect(*command)
    assert (stopped.returncode, "Run it again" in stopped.stderr) == (1, True)

    gateway.fault = None
    report = json.loads(online.recollect(*command, "--json").stdout)
    assert (report["created"], report["unchanged"]) == (0, 26)
    assert [file["path"] for file in report["skipped"]] == ["link.txt", "spare.gif"]
    assert brain.call("page.inspect", slug="Zoo")["html"].count("<img") == 2
    assert brain.call("page.inspect", slug="Note 00")["text"] == "[[Note 01|Next]]"

    (tmp_path / "docs.zip").write_bytes(zip_of({"docs/zoo.md": "Shut."}))
    again = online.recollect("wiki", "import", str(tmp_path / "docs.zip"), "--parent", "Handbook")
    assert "1 updated" in again.stdout
    orphaned = online.recollect("wiki", "import", str(folder), "--parent", "Manual")
    assert "no page “Manual”. Create it first" in orphaned.stderr
    assert "no folder or zip" in online.recollect("wiki", "import", "nowhere").stderr
