import pytest


@pytest.fixture
def pages(writer):
    sections = "\n\n".join(f"## Step {n}\n\nTag it, then check dashboard {n}." for n in range(4))
    for number in range(25):
        text = f"See the [[Release plan]]. The release plan has step {number} of the release plan."
        writer.api("page.create", title=f"Notes {number}", text=f"{text}\n\n## More\n\n{text}")
    return writer.api("page.create", title="Release plan", text=sections)


@pytest.mark.parametrize("query", ["Release plan", "release-plan"])
def test_a_search_for_a_title_puts_its_page_first_and_each_page_once(writer, pages, query):
    items = writer.api("memory.recall", query=query)["items"]
    titles = [item["title"] for item in items]
    assert (titles[0], items[0]["text"][:9]) == ("Release plan", "## Step 0")
    assert len(titles) == len(set(titles)) > 1


def test_the_portal_shows_one_row_for_each_page(writer, pages):
    shown = writer.browser.get("/brains/shop/search/", {"q": "check dashboard"}).text
    assert shown.count('<a class="result"') == 1


def test_a_title_of_common_words_is_found_until_its_page_is_deleted(writer):
    page = writer.api("page.create", title="About us", text="We sell hats.")
    assert writer.api.recalled("about us") == ["We sell hats."]
    writer.api("page.delete", id=page["id"])
    assert writer.api.recalled("about us") == []
