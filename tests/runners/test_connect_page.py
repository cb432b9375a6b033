from django.urls import reverse

from recollect_client._hosts.registry import all_hosts


def test_it_has_steps_for_each_host_and_an_address_for_other_clients(
    client, settings, writer, shop
):
    client.force_login(writer.user)

    page = client.get(reverse("connect", args=[shop.slug])).text

    assert [host.title for host in all_hosts().values() if f"<dt>{host.title}" not in page] == []
    assert f"<code>{settings.PUBLIC_URL}/api/brains/{shop.slug}/mcp/agent</code>" in page
    assert "VS Code" in page
