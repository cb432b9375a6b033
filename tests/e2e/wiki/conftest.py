import pytest

SCREENS = {"desk": (1440, 900, "light"), "phone": (375, 700, "dark")}


@pytest.fixture(params=SCREENS)
def page(page, request):
    """The signed-in page, at each width."""
    width, height, scheme = SCREENS[request.param]
    page.set_viewport_size({"width": width, "height": height})
    page.emulate_media(color_scheme=scheme)
    page.is_phone = request.param == "phone"
    return page
