"""Each kind of page that links lead to, in Light on a desk and in Ink on a phone."""

from urllib.parse import urlsplit

from django.urls import resolve

from recollect_client.client import Client
from tests.e2e.chromium import audit
from tests.support.upstreams import call, open_up

BRAIN = "/brains/example-shop/"
LINKS = "[...document.querySelectorAll('a[href]:not([download])')].map((link) => link.href)"


def test_every_page_is_accessible_and_fits_a_phone(server, page, upstream):
    server.manage("demo")
    token = server.issue_token(server.owner_username, "example-shop")
    open_up(brain := Client(server.url, "example-shop", token), url=upstream.url)
    call(brain, "echo", "hello")
    waiting = {"home": BRAIN, "index": "/", "new_brain": "/new-brain/", "pair": "/pair/"}
    visited = set()

    while names := waiting.keys() - visited:
        visited.add(name := min(names))
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(color_scheme="light")
        assert page.goto(waiting[name]).status == 200
        audit(page)
        page.set_viewport_size({"width": 375, "height": 700})
        page.emulate_media(color_scheme="dark")
        audit(page)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            page.problems.append(f"{name} is wider than a phone")
        for link in page.evaluate(LINKS):
            if (path := urlsplit(link).path).startswith((BRAIN, "/accounts/")):
                waiting.setdefault(resolve(path).url_name, link)

    assert visited >= {"claim", "source", "skill", "call", "tool_group", "erase_text"}
