"""From the portal's download to the operator's import."""

from recollect_client.client import Client


def test_a_downloaded_export_is_imported(server, page, team, tmp_path):
    team.call("memory.contribute", text="Backups run at noon.")
    page.goto(f"/brains/{team.brain}/members/")
    page.get_by_role("navigation", name="Settings").get_by_role("link", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download export").click()
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)

    slug = f"{team.brain}-copy"
    said = server.manage("import_brain", str(path), "--slug", slug)

    assert f"Imported: {server.url}/brains/{slug}/" in said
    copy = Client(server.url, slug, server.issue_token(server.owner_username, slug))
    [item] = copy.call("memory.recall", query="backups")["items"]
    assert item["text"] == "Backups run at noon."
