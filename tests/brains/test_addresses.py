import pytest

from brains.models import Brain


@pytest.mark.parametrize(
    ("names", "slugs"),
    [(["C++", "C#"], ["c", "c-2"]), (["Команда 2", "Проект 2"], ["brain-2", "brain-2-2"])],
)
def test_names_that_give_one_address_both_work(manager, names, slugs):
    made = [manager.browser.post("/new-brain/", {"name": name})["Location"] for name in names]
    assert made == [f"/brains/{slug}/" for slug in slugs]


def test_an_earlier_address_goes_on_working_and_goes_to_nobody_else(manager, writer, outsider):
    form = {"name": "Store", "slug": "store"}
    assert (
        manager.browser.post("/brains/shop/general/", form)["Location"] == "/brains/store/general/"
    )
    assert writer.agent("workspace.list")["brain"]["slug"] == "store"
    assert writer.browser.get("/brains/shop/claims/").status_code == 200
    assert outsider.api.refusal("brain.update", slug="shop")[0] == 409
    assert manager.api.refusal("brain.update", slug="personal")[0] == 409
    assert manager.api("brain.update", slug="shop")["slug"] == "shop"
    assert Brain.objects.get(name="Store").former_slugs == ["store"]
