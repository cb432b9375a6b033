"""What the middleware must keep true under Django's asynchronous handler."""

import threading

import pytest
from asgiref.sync import async_to_sync
from django.test.signals import template_rendered


@pytest.mark.parametrize("path", ["/no/such/page/", "/admin/no/such/page/"])
def test_the_404_page_is_rendered_in_the_requests_thread(async_client, admin_user, settings, path):
    """Any other thread would keep the page's database connection out of the pool for ever."""
    settings.MIDDLEWARE = ["config.middleware.prioritise", *settings.MIDDLEWARE]
    async_client.force_login(admin_user)
    threads = set()

    def note_thread(**_):
        threads.add(threading.current_thread())

    template_rendered.connect(note_thread)
    response = async_to_sync(async_client.get)(path)

    assert (response.status_code, threads) == (404, {threading.current_thread()})
