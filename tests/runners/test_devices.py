def device_of(caller, manager):
    tokens = manager.api("token.list")["items"]
    return next(token["device_id"] for token in tokens if token["id"] == caller.id)


def test_a_device_is_disconnected_by_a_manager_but_not_by_a_teammate(manager, writer, teammate):
    laptop = writer.token(name="Lost laptop")
    path = f"/brains/shop/devices/{device_of(laptop, manager)}/disconnect/"

    assert "Lost laptop" not in teammate.browser.get("/brains/shop/devices/").text
    assert teammate.browser.post(path).status_code == 404
    assert "Disconnected Lost laptop." in manager.browser.post(path, follow=True).text
    assert laptop.refusal("memory.list")[0] == 401
    assert writer.agent.claims() == []
