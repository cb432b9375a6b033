import re
from urllib.parse import unquote

import pytest

from tests.support.zips import zip_base64


class Wiki:
    """A Brain's wiki, whose pages are named by the titles down to them."""

    def __init__(self, api):
        self.api = api

    def take(self, files, **options):
        return self.api("page.import", zip_base64=zip_base64(files), **options)

    def paths(self):
        paths = {}
        for page in self.api("page.list")["items"]:
            above = f"{paths[page['parent']]}/" if page["parent"] else ""
            paths[page["id"]] = above + page["title"]
        return {path: page_id for page_id, path in paths.items()}

    def __getitem__(self, path):
        return self.api("page.inspect", id=self.paths()[path])

    def links(self, path):
        """Where a page's links to pages lead, once it is rendered."""
        slugs = {self[each]["slug"]: each for each in self.paths()}
        found = re.findall(r'href="[^"]*/wiki/pages/([^/"]+)/([^"]*)"', self[path]["html"])
        return [slugs[unquote(slug)] + fragment for slug, fragment in found]

    def files(self, path):
        fetched = (self.api("attachment.fetch", id=f["id"]) for f in self[path]["attachments"])
        return {file["name"]: file["content_base64"] for file in fetched}


@pytest.fixture
def wiki(writer):
    return Wiki(writer.api)


@pytest.fixture
def other_wiki(outsider):
    return Wiki(outsider.api)
