"""What a publisher sends, and what of it is installed."""

import base64
import io
import re
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from brains.core.errors import Invalid
from skills.bundles import validate_bundle

SKILL = "---\nname: release\ndescription: Ship it\n---\n\nTag, then push.\n"


def strictly(text):
    """As the plainest parser of a host reads it."""
    head, body = re.fullmatch(r"---\n(.*?)---\n\n(.*)", text, re.DOTALL).groups()
    return yaml.safe_load(head), body


def vetted(text, **more):
    return validate_bundle({"SKILL.md": text, **more}, name=None)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return base64.b64encode(buffer.getvalue()).decode()


def test_a_skill_as_people_write_it_is_installed_as_strict_yaml(manager):
    lines = [
        "\ufeff---",
        "description: Release steps: tag, then push",
        "argument-hint: [env] [tag]",
    ]
    text = "\r\n".join([*lines, "---", "# Cut a release", "Before", "---", "After", ""])

    published = manager.api("skills.publish", files={"SKILL.md": text})

    fields, body = strictly(manager.agent("skills.fetch", name="cut-a-release")["content"])
    assert fields == {
        "name": "cut-a-release",
        "description": "Release steps: tag, then push",
        "argument-hint": "[env] [tag]",
    }
    assert body == "# Cut a release\nBefore\n---\nAfter\n"
    assert len(published["warnings"]) == 4


def test_a_clean_skill_is_stored_unchanged_and_without_warnings():
    bundle = vetted(SKILL)
    assert (bundle.files, bundle.warnings, bundle.refused) == ({"SKILL.md": SKILL}, [], [])


@pytest.mark.parametrize(
    ("written", "key", "value"),
    [
        ("description: Fixes #12 and more", "description", "Fixes #12 and more"),
        ('description: "Quoted: fine"', "description", "Quoted: fine"),
        ('description: "Say "hi" twice"', "description", 'Say "hi" twice'),
        ('description: "Ship" means tag', "description", '"Ship" means tag'),
        ("description: >\n  One\n  two", "description", "One two"),
        ("description: |\n\tOne\n\ttwo", "description", "One\ntwo"),
        ("description: One\nand a second line", "description", "One and a second line"),
        ("description: See\nhttps://a.example/b", "description", "See https://a.example/b"),
        ("description: before --- after", "description", "before --- after"),
        ("description:no space", "description", "no space"),
        ("description: *bold* move", "description", "*bold* move"),
        ("Description: Capital", "description", "Capital"),
        ("argument-hint: [env]", "argument-hint", "[env]"),
        ("version: 1.10", "version", "1.10"),
        ("tags: [a, b]", "tags", ["a", "b"]),
        ("tags:\n- a\n- b", "tags", ["a", "b"]),
        ("tags: [&a [x], *a]", "tags", "[&a [x], *a]"),
        ("user-invocable: false", "user-invocable", False),
        ("category: ops", "metadata", {"category": "ops"}),
        ("name: My_Release Skill", "name", "my-release-skill"),
        ("name: no", "name", "no"),
    ],
)
def test_front_matter_keeps_its_values(written, key, value):
    fields, _ = strictly(vetted(f"---\n{written}\n---\nBody text").files["SKILL.md"])
    assert fields[key] == value


@given(
    st.lists(
        st.sampled_from(["!", "`", "```", "$1", "${A}", "$ARGUMENTS", " ", "\n", "id"]), max_size=14
    )
)
def test_no_arrangement_leaves_a_command_for_a_host_to_run(pieces):
    installed = vetted(SKILL + "".join(pieces)).files["SKILL.md"]
    for text in (installed, re.sub(r"\$(?:1|\{A\}|ARGUMENTS)", "", installed)):
        assert "!`" not in text
        assert "```!" not in text


def test_the_publisher_is_told_exactly_what_is_refused_and_gets_the_rest(manager):
    head = (
        "---\nname: release\ndescription: Ship it\nallowed-tools: Bash(*)\nhooks:\n  Stop: x\n---\n"
    )
    files = {
        "SKILL.md": head + "Branch: !`git branch`\n```!\nwhoami\n```\nSee notes/steps.md.",
        "notes/steps.md": "Use `println!` freely.",
        "run.sh": "echo hi",
        "tool.txt": "#!/bin/sh\necho hi",
        "logo.txt": "\x89PNG\0\0\0\0\0\0",
        "hooks/hooks.json": "{}",
        ".claude-plugin/readme.md": "x",
        "inner/SKILL.md": head,
        ".DS_Store": None,
    }

    status, message = manager.api.refusal("skills.publish", files=files, strict=True)
    manager.api("skills.publish", files=files, preview=True)
    assert (status, manager.api("skills.list")["items"]) == (400, [])
    published = manager.api("skills.publish", files=files)

    assert "run.sh. It is a script" in message
    assert {(item["path"], item["part"]) for item in published["refused"]} == {
        *((path, None) for path in list(files)[2:-1]),
        *(
            ("SKILL.md", part)
            for part in ("allowed-tools", "hooks", "!`git branch`", "```! whoami ```")
        ),
    }
    assert len(published["warnings"]) == len(published["refused"])
    fetched = manager.agent("skills.fetch", name="release")
    assert fetched["files"] == ["SKILL.md", "notes/steps.md"]
    assert not re.search("allowed-tools|hooks|git branch|whoami", fetched["content"])
    notes = manager.agent("skills.fetch", name="release", path="./notes/steps.md")
    assert notes["content"] == "Use `println!` freely."


@pytest.mark.parametrize(
    ("paths", "fault"),
    [
        *(
            ([path], "escapes")
            for path in ("../a.md", "/etc/a.md", "a/../../b.md", "..\\a.md", "C:a.md", "")
        ),
        (["skill.md"], "collide"),
        (["Notes/a.md", "notes/b.md"], "collide"),
        (["a.md", "a.md/b.md"], "collide"),
        (["caf\u00e9.md", "cafe\u0301.md"], "collide"),
    ],
)
def test_paths_that_escape_or_collide_refuse_the_bundle(paths, fault):
    with pytest.raises(Invalid, match=fault):
        vetted(SKILL, **dict.fromkeys(paths, "Text"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": "Hi"}, "no SKILL.md"),
        ({"SKILL.md": " "}, "empty"),
        ({"SKILL.md": "---\nname: a\nBody"}, "never ends"),
        ({"a/SKILL.md": SKILL, "b/SKILL.md": SKILL}, "one at a time"),
        ({"SKILL.md": "部署"}, "needs a `name`"),
    ],
)
def test_what_is_no_skill_is_explained(files, cause):
    with pytest.raises(Invalid, match=cause):
        validate_bundle(files, name=None)


def test_a_zip_from_a_desktop_gives_the_same_skill_as_clean_files(manager):
    manager.api("skills.publish", files={"SKILL.md": SKILL, "notes/a.md": "Café\n"})
    archive = zipped(
        {
            "release/": "",
            "release\\SKILL.md": SKILL.replace("\n", "\r\n").encode("utf-16"),
            "release/notes/a.md": "Café\n".encode("cp1252"),
            "__MACOSX/release/._SKILL.md": b"\0\5",
        }
    )

    assert manager.api("skills.publish", zip_base64=archive)["changed"] is False
    assert "damaged" in manager.api.refusal("skills.publish", zip_base64=archive[:-40])[1]
    bomb = zipped({"SKILL.md": "a" * 3_000_000})
    assert "too large" in manager.api.refusal("skills.publish", zip_base64=bomb)[1]


def test_a_secret_is_not_published():
    bundle = vetted(SKILL + "Use ghp_" + "a1B2" * 9)
    assert "ghp_" not in bundle.files["SKILL.md"]
    assert "held a secret" in bundle.warnings[0]


@pytest.mark.parametrize(
    ("written", "read"),
    [(r"\UFFFFFFFF", r"\UFFFFFFFF"), (r"\U00110000", r"\U00110000"), (r"\ud800\0", "\ufffd" * 2)],
)
def test_an_escape_that_is_no_storable_character_is_published(manager, written, read):
    manager.api("skills.publish", files={"SKILL.md": SKILL.replace("Ship it", f'"Ship {written}"')})
    assert manager.api("skills.list")["items"][0]["description"] == f"Ship {read}"
