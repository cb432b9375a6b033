"""Which scripts and assets a bundle may hold, and how they are stored."""

import base64
import io
import zipfile

import pytest

from brains.core.errors import Invalid, TooLarge
from recollect_client._shared.bundles import LARGEST_ASSETS, Asset, Pointer
from skills.bundles import validate_bundle
from tests.support.scripts import LOGO, lint_skill

HEAD = "---\nname: lint\ndescription: Lint it.\n---\n\n"
SCRIPT = "#!/bin/sh\necho café\n"
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"


def vetted(files, body="Lint.", *, scripts=True):
    return validate_bundle({"SKILL.md": HEAD + body, **files}, name=None, scripts=scripts)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("scripts/lint.py", "Run `python scripts/lint.py`."),
        ("scripts/lint.py", "Run ${CLAUDE_SKILL_DIR}/scripts/lint.py."),
        ("scripts/lint.py", "Run lint.py first."),
        ("scripts/lint.py", "Run `python -m scripts.lint`."),
        ("bin/lint", "Run ./bin/lint."),
    ],
)
def test_a_skill_that_needs_a_refused_script_is_refused_by_its_name(manager, path, text):
    files = {"SKILL.md": HEAD + text, path: None, "unused.sh": "true"}

    status, message = manager.api.refusal("skills.publish", files=files)

    assert (status, path in message, "unused.sh" in message) == (400, True, False)
    assert "An administrator can" in message
    assert manager.api("skills.list", all=True)["items"] == []


def test_a_script_that_only_a_supporting_file_names_counts_too():
    with pytest.raises(Invalid, match=r"scripts/a\.sh"):
        vetted({"steps.md": "Run scripts/a.sh", "scripts/a.sh": "true"}, scripts=False)


def test_a_longer_name_is_not_the_refused_script():
    assert vetted({"lint.py": "1"}, "Run pylint.py and lint.pyz.", scripts=False).refused


def test_the_same_skill_is_whole_where_scripts_are_allowed(manager, grant):
    published = manager.api("skills.publish", **lint_skill(), strict=True)

    assert (published["waiting"], published["warnings"]) == (True, [])
    assets = manager.api("skills.inspect", name="lint")["assets"]
    assert [(each["path"], each["executable"], each["binary"]) for each in assets] == [
        ("assets/logo.png", False, True),
        ("scripts/lint.sh", True, False),
    ]
    download = manager.browser.get("/brains/shop/skills/lint/download/?path=assets/logo.png")
    assert (download.getvalue(), download["Content-Type"]) == (LOGO, "application/octet-stream")
    assert manager.api.refusal("skills.publish", **lint_skill(), text_only=True)[0] == 400


def test_hooks_overrides_and_commands_on_load_stay_refused():
    settings = ["hooks/hooks.json", "agents/openai.yaml", "mcp.json", "gemini-extension.json"]
    others = [".mcp.json", ".claude-plugin/plugin.json", "inner/SKILL.md", "id_rsa"]
    main = "---\nname: lint\ndescription: x\nallowed-tools: Bash\nhooks:\n  Stop: x\n---\n!`id`"
    kept = {"assets/settings.json": "{}", "a.js": "if (x !`y`) z()"}
    files = dict.fromkeys(settings + others, "{}") | kept | {"SKILL.md": main}

    bundle = validate_bundle(files, name=None, scripts=True)

    refused = {each.part or each.path for each in bundle.refused}
    assert refused == {*settings, *others, "allowed-tools", "hooks", "!`id`"}
    assert bundle.assets == {path: Asset(text.encode()) for path, text in kept.items()}


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_script_is_the_same_however_it_was_saved(encoding, line_end):
    saved = Asset(SCRIPT.replace("\n", line_end).encode(encoding))

    assets = vetted({"a.sh": saved, "bin/a": saved, "a.bat": saved}).assets

    assert assets["a.sh"] == assets["bin/a"] == Asset(SCRIPT.encode(), executable=True)
    assert assets["a.bat"] == saved


def test_a_zip_keeps_the_executable_bit_and_names_its_link(manager, grant):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, mode in (("SKILL.md", 0o100755), ("tool", 0o100755), ("link.md", 0o120777)):
            (member := zipfile.ZipInfo(f"lint/{name}")).external_attr = mode << 16
            archive.writestr(member, LOGO if name == "tool" else HEAD + "Lint.")

    encoded = base64.b64encode(buffer.getvalue()).decode()
    (refusal,) = manager.api("skills.publish", zip_base64=encoded)["refused"]

    (asset,) = manager.api("skills.inspect", name="lint")["assets"]
    assert (asset["path"], asset["executable"]) == ("tool", True)
    assert "symbolic link" in refusal["reason"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(Pointer.LINK, "symbolic link"), (Pointer.SUBMODULE, "submodule"), (LFS, "LFS pointer")],
)
def test_what_only_points_to_a_file_is_named_as_that(content, cause):
    assert cause in vetted({"font.ttf": content}).refused[0].reason
    with pytest.raises(Invalid, match=cause):
        vetted({"SKILL.md": content})
    with pytest.raises(Invalid, match=cause):
        vetted({"a.sh": content}, "Run a.sh.")


def test_a_script_is_never_redacted():
    guess = 'PASSWORD = "CorrectHorse9Battery"\n'
    bundle = vetted({"a.sh": "curl -d ghp_" + "a1B2" * 9, "b.py": guess})

    assert bundle.assets == {"b.py": Asset(guess.encode())}
    assert "holds a secret" in bundle.refused[0].reason
    assert "may hold a secret" in bundle.warnings[0]
    assert "a1B2" not in str(bundle.refused)


def test_assets_have_a_limit():
    assert vetted({"a.bin": Asset(bytes(LARGEST_ASSETS))}).assets
    with pytest.raises(TooLarge, match="8 MiB"):
        vetted({"a.bin": Asset(bytes(LARGEST_ASSETS + 1))})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"executables": ["gone.sh"]}, "no file gone.sh"),
        ({"files_base64": {"SKILL.md": "QQ=="}}, "twice"),
        ({"files_base64": {"a.png": "!"}}, "not base64"),
        ({"files_base64": {"../a.png": "QQ=="}}, "escapes"),
        ({"patch": True}, "needs the skill's name"),
    ],
)
def test_bad_arguments_are_explained(manager, grant, arguments, cause):
    assert cause in manager.api.refusal("skills.publish", **lint_skill() | arguments)[1]
