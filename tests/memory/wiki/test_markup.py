import pytest
from markdown_it.parser_inline import ParserInline

from memory.models.pages import slug_of
from memory.wiki import markup
from memory.wiki.linking import Destination, split_section
from memory.wiki.tree import Node


def html(text):
    def find_pages(links):
        parts = {link: split_section(link) for link in links}
        plan = Node(None, None, [], "plan", "Plan")
        return {k: Destination(plan, part) for k, (title, part) in parts.items() if title == "Plan"}

    files = {"my shot.png": markup.File("/shot", True), "a.pdf": markup.File("/pdf", False)}
    return markup.render(text, markup.Context("shop", find_pages, files)).html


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
    assert markup.links_in(text) == {"Real"}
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


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("![A *b*](<My Shot.png>)", '<img src="/shot" alt="A b" />'),
        ("![](../img/My%20Shot.png)", '<img src="/shot" alt="" />'),
        ("![[My Shot.png|300]]", '<img src="/shot" alt="My Shot.png" width="300" />'),
        ("[Terms](a.pdf#page=2)", '<a href="/pdf" download="">Terms</a>'),
        ("[[a.pdf]]", '<a href="/pdf" download="">a.pdf</a>'),
        ("![Gone](gone.png)", '<span class="missing"'),
        ("[b](https://x.example/a.pdf)", 'href="https://x.example/a.pdf"'),
        ("See https://x.example/a.", '<a href="https://x.example/a">'),
        ("> [!WARNING]\n> Hot", '<div class="callout warning">\n<p class="callout-title">Warning'),
        ("> [!faq]- *Why* <b>\n> So", '<summary class="callout-title"><em>Why</em> &lt;b&gt;'),
        ("> [!tip]+\n> > [!bug]\n\nAfter", "</div>\n</details>\n<p>After"),
        ("> [!note](https://x.example)", "<blockquote>"),
        ('```python\nif "<b>":\n```', '<span class="k">if</span>'),
        ("```nonsense\n<b>\n```", "<code>&lt;b&gt;</code></pre><button"),
        ("```python\n" + "if\n" * 4000 + "```", "<code>if\nif"),
        ("So[^a]\n\n[^a]: Because.", '<li id="fn1" class="footnote-item"><p>Because.'),
        ("Match ^[a-z]+", "<p>Match ^[a-z]+</p>"),
        ('x\n\n- [x] A "b"', 'aria-label="A &quot;b&quot;" data-line="3" checked disabled />A'),
        (
            "---\nv: 1.10\ntags: [<b>]\n---",
            '<dd>1.10</dd><dt>tags</dt><dd><span class="badge">&lt;b',
        ),
        ("---\na:\n  b: c\n---", "<dd><code>b: c</code></dd>"),
        ("---\na: b: <c\n---", "<code>a: b: &lt;c</code>"),
        ("---\na: " + "[" * 900 + "\n---", "<code>a: [[["),
        ("---\n\nWords\n\n---", "<hr />\n<p>Words</p>\n<hr />"),
        ("--- Notes\n\nWords\n\n---", "<p>--- Notes</p>"),
    ],
    ids=lambda value: value[:30],
)
def test_markup(text, part):
    assert part in html(text)


def test_the_outline_has_the_words_of_each_section():
    text = "---\n# A comment\na: b\n---\n# The `tag`\n> # Quoted\n## See [it](/b)"
    outline = [(each.level, each.text, each.name) for each in markup.headings_in(text)]
    assert outline == [(1, "The tag", "The tag"), (2, "See it", "see-it-b")]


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


@pytest.mark.parametrize("value", [r'"\ud83d"', r'["\0\ud83d"]', r'"\U00110000"', r'"\UFFFFFFFF"'])
def test_front_matter_with_an_escape_that_is_no_character_is_shown(value):
    assert b"icon" in html(f"---\nicon: {value}\n---").encode()


@pytest.mark.parametrize(
    "text",
    [
        f"---\na: &x {'w' * 1000}\nb: &y [{'*x,' * 100}]\n" + "c: *y\n" * 100 + "---",
        f"[a]: /{'w' * 5000}\n\n" + "[a] " * 1000,
        f"[a]: / '{'w' * 5000}'\n\n" + "[a] " * 1000,
    ],
    ids=["aliases", "address", "title"],
)
def test_what_is_defined_once_cannot_multiply_a_page(text):
    assert len(html(text)) < 2 * len(text)


def test_a_link_may_be_defined_elsewhere():
    assert '<a href="/docs">a</a>' in html("[a]\n\n[a]: /docs")
