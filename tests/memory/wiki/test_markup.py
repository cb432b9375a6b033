import pytest
from markdown_it.parser_inline import ParserInline

from memory.models.pages import slug_of
from memory.wiki.markup import linked_slugs, to_html


def html(text):
    return to_html(text, "shop", lambda slugs: {"plan": "plan"})


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Release  Plan!", "release-plan"),
        ("CI/CD", "ci-cd"),
        ("План выпуска", "план-выпуска"),
        ("发布计划", "发布计划"),
        ("किताब", "किताब"),
        ("Cafe\u0301", "café"),
        ("C++ and C#", "c-plus-plus-and-c-sharp"),
        ("⚠️ Don't", "dont"),
        ("..", ""),
    ],
)
def test_slugs(title, slug):
    assert slug_of(title) == slug == slug_of(slug)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "[a](javascript:alert(1))",
        "[a](JaVa&#83;cript:alert(1))",
        "[a](data:text/html,x)",
        "![a](data:image/png;base64,AAAA)",
        "<vscode://file/x>",
    ],
)
def test_html_and_unsafe_addresses_stay_text(text):
    assert "<" not in html(text).removeprefix("<p>").removesuffix("</p>\n")


@pytest.mark.parametrize("address", ["https://cdn.example/a.png", "//cdn.example/a.png"])
def test_an_image_from_another_host_becomes_a_link(address):
    assert html(f"![chart]({address})") == f'<p><a href="{address}">chart</a></p>\n'


def test_a_badge_keeps_its_own_link():
    shown = html("[![build](https://ci.example/b.svg)](https://ci.example/)")
    assert shown == '<p><a href="https://ci.example/">build</a></p>\n'


def test_an_image_from_this_host_is_shown():
    assert '<img src="/static/a.png" alt="chart"' in html("![chart](/static/a.png)")


def test_links_lead_to_a_page_or_to_writing_it():
    shown = html('[[Plan|the <b>plan]] and [[Q&A "x"]]')
    assert '<a href="/brains/shop/wiki/pages/plan/">the &lt;b&gt;plan</a>' in shown
    assert '<a href="/brains/shop/wiki/new/?title=Q%26A+%22x%22" class="missing"' in shown


def test_brackets_in_code_and_in_ordinary_links_are_no_wiki_links():
    text = "`[[a]]` \\[[b]] [[1]](https://x.example) [[Real]]\n\n```\n[[ -f c ]]\n```\n\n    [[d]]"
    assert linked_slugs(text) == {"real"}
    assert '<a href="https://x.example">[1]</a>' in html(text)


def test_tables_need_no_style_and_headings_stay_below_the_title():
    shown = html("# A\n## A\n\n| n |\n|--:|\n| [[Plan\\|p]] |")
    assert '<h2 id="h-a">A</h2>\n<h3 id="h-a--2">A</h3>' in shown
    assert '<td class="align-right"><a href="/brains/shop/wiki/pages/plan/">p</a>' in shown
    assert "style" not in shown


@pytest.mark.parametrize(
    ("link", "address"),
    [
        ("[jump](#steps)", "#h-steps"),
        ("[jump](#steps-1)", "#h-steps--2"),
        ("[jump](#h-steps--2)", "#h-steps--2"),
        ("[[#Steps]]", "#h-steps"),
        ("[[Plan#Next steps]]", "/brains/shop/wiki/pages/plan/#h-next-steps"),
        ("[[Runbook#Steps]]", "/brains/shop/wiki/new/?title=Runbook"),
        ("[[C# style]]", "/brains/shop/wiki/new/?title=C%23+style"),
    ],
)
def test_links_to_headings(link, address):
    assert f'href="{address}"' in html(f"{link}\n\n# Steps\n\n# Steps")


def test_a_link_to_a_heading_counts_as_a_link_to_its_page():
    assert "plan" in linked_slugs("[[Plan#Steps]]")


@pytest.mark.parametrize("unit", ["[", "[a", "![", "[[a"])
def test_a_flood_of_brackets_is_text_and_more_of_it_takes_no_more_searches(unit, monkeypatch):
    searches, skip = [], ParserInline.skipToken
    monkeypatch.setattr(
        ParserInline, "skipToken", lambda parser, state: searches.append(skip(parser, state))
    )

    def searches_in(flood):
        searches.clear()
        shown = html(f"[first](/a) {flood} [[Plan]]")
        assert flood in shown
        assert shown.count("<a href") == 2
        return len(searches)

    assert searches_in(unit * 20_000) == searches_in(unit * 10_000)
