"""What each kind of folder becomes. The exports are made up, in the layout that the tools write."""

import unicodedata

import pytest

from tests.support.zips import zip_of

GIF = b"GIF89a one"
HOME, TASKS, ROW = "a" * 32, "b" * 32, "c" * 32


def notes_of(report):
    return [note for item in report["items"] for note in item["notes"]]


def test_a_docs_folder_keeps_its_tree_links_images_and_front_matter(wiki):
    decomposed = unicodedata.normalize("NFD", "café menu")
    report = wiki.take(
        {
            "docs/README.md": (
                "# Handbook\n\n[one](billing/setup.md#api-keys), [two](./mail/setup.md#own),"
                " [three](billing/), [`four`][menu], [five](/docs/mail/setup/#replysend)\n\n"
                "| A |\n|---|\n| [six](mail/setup.html) |\n\n[lost](nowhere.md)\n\n"
                "[menu]: caf%C3%A9%20menu.md\n"
            ),
            "docs/billing/index.md": "---\ntitle: Billing\ntags: [money]\n---\n[Up](../README.md)",
            "docs/billing/setup.md": (
                '# Setup\n\n## API keys\n\n![A](../img/a.gif "Tip")\n'
                '<img src="../img/old/a.gif" alt="B" width="9">'
            ),
            "docs/mail/setup.md": "Setup\n=====\n\n## Relay {#own}\n\n## `reply.send()`",
            "docs/mail/setup-old.md": "# Setup\n\nOld.",
            f"docs/{decomposed}.md": "Soup.",
            "docs/img/a.gif": GIF,
            "docs/img/old/a.gif": b"GIF89a two",
            "docs/img/unused.gif": GIF,
            "docs/.git/notes.md": "No.",
            "docs/node_modules/x/README.md": "No.",
            "__MACOSX/docs/._README.md": "No.",
        }
    )

    assert set(wiki.paths()) == {
        *("Handbook", "Billing", "Billing/Setup", "Café menu"),
        *("Mail", "Mail/Setup", "Mail/Setup (setup-old)"),
    }
    assert wiki.links("Handbook") == [
        *("Billing/Setup#h-api-keys", "Mail/Setup#h-relay", "Billing"),
        *("Café menu", "Mail/Setup#h-reply-send", "Mail/Setup"),
    ]
    assert "[[Café menu|four]]" in wiki["Handbook"]["text"]
    assert wiki["Billing"]["text"] == "---\ntitle: Billing\ntags: [money]\n---\n\n[[Handbook|Up]]"
    assert len(set(wiki.files("Billing/Setup").values())) == 2
    assert wiki["Billing/Setup"]["html"].count("<img") == 2
    assert notes_of(report) == ["This link's target is not among the files: nowhere.md"]
    assert report["skipped"] == [{"path": "img/unused.gif", "reason": "No page links to it."}]
    assert "Soup." in wiki.api.recalled("soup")


CODE = "`[a](b.md)`\n\n```md\n[a](b.md) <b>\n\n\n!!! note\n```\n\nText:\n\n    [a](b.md) <br>"


@pytest.mark.parametrize(
    ("name", "source", "text"),
    [
        ("a.md", CODE, CODE),
        (
            "a.md",
            '!!! warning "Mind"\n    One [b](b.md).\n\n    ```\n    x\n    ```\n\nAfter.',
            "> [!warning] Mind\n>\n> One [[b]].\n>\n> ```\n> x\n> ```\n\nAfter.",
        ),
        ("a.md", "??? tip\n    One.", "> [!tip]-\n>\n> One."),
        ("a.md", '=== "Linux"\n\n    One.', "**Linux**\n\nOne."),
        ("a.md", ":::tip[Try]\nOne.\n:::", "> [!tip] Try\n>\n> One."),
        ("a.md", "//// tab | A\n/// note\nOne.\n///\n////", "**A**\n\n> [!note]\n>\n> One."),
        (
            "a.md",
            "<details>\n<summary>More</summary>\n\nOne.\n</details>",
            "> [!note]- More\n>\n> One.",
        ),
        (
            "a.mdx",
            "import Tabs from '@theme/Tabs';\n\n<Tabs>\n  <TabItem label=\"A\">\n    One.\n"
            "  </TabItem>\n</Tabs>\n\n<Chart data={x} />{/* hidden */}",
            "**A**\n\nOne.",
        ),
        (
            "a.md",
            '<p align="center">\n    <a href="b.md"><b>Go</b></a> <kbd>K</kbd> <name>\n</p>'
            "<!-- x -->",
            "[[B|Go]] `K` <name>",
        ),
        ("a.md", "[b](b.md)(soon) [x](<b.md>) \\[y](b.md)", "[[b]]\\(soon) [[B|x]] \\[y](b.md)"),
        ("a.md", "[x](#ab)\n\n## a.b", "[x](#a-b)\n\n## a.b"),
        ("a.md", "## [Core](#core)\n## Of [x](b.md)", "## Core\n## Of x\n\n[[B|x]]"),
        ("a.mdx", "export const A = (\n  1\n);\n\n[x](#b)\n## C {/* #b */}", "[x](#c)\n## C"),
        ("a.md", "![x](data:image/gif;base64,R0lGODlh)", "![x](image.gif)"),
        ("a.md", "One <private>two</private>".encode("utf-16"), "One"),
        ("a.md", "\ufeff# A\r\n\r\nOne.\r\n", "One."),
    ],
)
def test_other_tools_markup_is_converted_and_code_is_left_alone(wiki, name, source, text):
    wiki.take({name: source, "b.md": "# B"})
    assert wiki["A"]["text"] == text


def test_a_link_to_a_heading_is_not_taken_for_a_password(wiki):
    files = {
        "a.md": "The authentication token stays here. See\n[this](b.md#using-it).",
        "b.md": "# IDE integration\n\n## Using it",
    }
    assert notes_of(wiki.take(files)) == []
    assert wiki.links("A") == ["IDE integration#h-using-it"]


def test_a_page_that_is_too_long_holds_its_start_and_has_the_rest_attached(wiki):
    report = wiki.take({"log.md": "".join(f"Line {n} {'-' * 200}\n" for n in range(1100))})
    assert wiki["Log"]["text"].startswith("> [!note] This is the start of [log.md](log.md).")
    assert list(wiki.files("Log")) == ["log.md"]
    assert "too long" in notes_of(report)[0]


def test_an_obsidian_vault(wiki):
    report = wiki.take(
        {
            ".obsidian/app.json": "{}",
            ".trash/Old.md": "No.",
            "Home.md": (
                "# Welcome\n\n[[Work/Plan#Goals|aims]] [[Roadmap]] ![[Work/Plan]] [[Later]]"
                " ![[pic 1.gif|300]] ==so== %%unsaid%% ^ab12"
            ),
            "Work/Plan.md": "---\naliases: [Roadmap]\n---\n## Goals",
            "Play/Plan.md": "Rest.",
            "Play/Games.md": "[[Plan]]",
            "assets/pic 1.gif": GIF,
        }
    )
    assert wiki.links("Home") == ["Work/Plan#h-goals", "Work/Plan", "Work/Plan"]
    assert wiki.links("Play/Games") == ["Play/Plan"]
    assert wiki["Home"]["text"].endswith("[[Later]] ![[pic 1.gif|300]] **so**")
    assert 'width="300"' in wiki["Home"]["html"]
    assert (report["created"], report["skipped"], len(notes_of(report))) == (6, [], 3)


def notion_export(title):
    inner = {
        f"{title} {HOME}.md": (
            f"# {title}\n\n<aside>\n💡 Read this.\n\n</aside>\n\n"
            f"[Tasks]({title}/Tasks%20{TASKS}.csv) ![Untitled]({title}/Untitled%20(1).gif)"
        ),
        f"{title}/Untitled (1).gif": GIF,
        f"{title}/Tasks {TASKS}.csv": "\ufeffName\n",
        f"{title}/Tasks {TASKS}_all.csv": '\ufeffName,Status\nShip: v2,"a|b\nc"\n',
        f"{title}/Tasks {TASKS}/Ship v2 {ROW}.md": (
            f"# Ship: v2\n\nStatus: Done\nDue: May\n\n[Back](https://www.notion.so/Home-{HOME}?pvs=21)"
        ),
    }
    return {"Export-1-Part-1.zip": zip_of({f"Export-1/{p}": c for p, c in inner.items()})}


def test_a_notion_export_whose_pages_are_known_by_their_ids(wiki):
    assert notes_of(wiki.take(notion_export("Home"))) == []

    assert list(wiki.paths()) == ["Home", "Home/Tasks", "Home/Tasks/Ship: v2"]
    assert wiki["Home"]["text"].startswith("> [!note]\n>\n> 💡 Read this.")
    assert "<img" in wiki["Home"]["html"]
    assert wiki.links("Home") == ["Home/Tasks"]
    assert wiki["Home/Tasks"]["text"].endswith("| [[Ship: v2]] | a\\|b c |")
    assert wiki["Home/Tasks/Ship: v2"]["text"] == "- Status: Done\n- Due: May\n\n[[Home|Back]]"
    assert wiki.take(notion_export("Start"))["created"] == 0
    assert next(iter(wiki.paths())) == "Start"


def confluence_page(title, content, above=(), after=""):
    crumbs = "".join(f'<li><a href="{name}">Ops</a></li>' for name in ("index.html", *above))
    return (
        f'<html><body><ol id="breadcrumbs">{crumbs}</ol><h1><span id="title-text"> Ops : {title}'
        f' </span></h1><div id="main-content" class="wiki-content">{content}</div>{after}'
        '<div id="footer">Document generated by Confluence</div></body></html>'
    )


def test_a_confluence_export(wiki):
    content = """<p><a href="Deploy_2.html#Deploy-Firststeps">Steps</a> for [all]</p>
        <div class="confluence-information-macro confluence-information-macro-note">
        <p class="title">Mind</p><div><p>The gap.</p></div></div>
        <pre data-syntaxhighlighter-params="brush: bash; gutter: false">ls [a] &lt;b&gt;</pre>
        <ul class="inline-task-list"><li class="checked">Ship</li></ul>
        <table><tr><th>A</th></tr><tr><td>x|y <img src="attachments/1/5.gif?width=9"
        data-linked-resource-default-alias="chart.gif"></td></tr></table>"""
    listed = """<div class="greybox"><img src="images/icons/bullet_blue.gif">
        <a href="attachments/1/5.gif">chart.gif</a>
        <a href="attachments/1/6.txt">rota.txt</a></div>"""
    wiki.take(
        {
            "OPS/index.html": confluence_page("Ops", "Space details"),
            "OPS/Home_1.html": confluence_page("Home", content, after=listed),
            "OPS/Deploy_2.html": confluence_page(
                "Deploy", '<h2 id="Deploy-Firststeps">First steps</h2>', ["Home_1.html"]
            ),
            "OPS/3.html": confluence_page("Why?", "So.", ["Home_1.html", "Deploy_2.html"]),
            "OPS/attachments/1/5.gif": GIF,
            "OPS/attachments/1/6.txt": "Ana, then Ben.",
        }
    )
    assert list(wiki.paths()) == ["Home", "Home/Deploy", "Home/Deploy/Why?"]
    assert wiki["Home"]["text"] == (
        "[[Deploy#First steps|Steps]] for \\[all\\]\n\n> [!warning] Mind\n>\n> The gap.\n\n"
        "```bash\nls [a] <b>\n```\n\n- [x] Ship\n\n| A |\n| --- |\n| x\\|y ![](chart.gif) |\n\n"
        "## Attachments\n\n- [rota.txt](rota.txt)"
    )
    assert set(wiki.files("Home")) == {"chart.gif", "rota.txt"}


def test_a_long_definition_is_not_copied_to_links_without_limit(wiki):
    definition = f'[x]: x.gif "{"long " * 99}"'
    text = f"{'[x] ' * 2000}\n\n{definition}\n[b]: b.md"
    report = wiki.take({"a.md": f"[b] {text}", "b.md": "B.", "x.gif": GIF})
    imported = wiki["A"]["text"]
    assert notes_of(report) == []
    assert imported.startswith("[[b]] [x](x.gif")
    assert "[x] [x] " in imported
    assert definition in imported
    assert len(imported) < 100_000
