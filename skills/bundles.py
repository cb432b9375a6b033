"""Check the files that a publisher sent, and turn them into a bundle that is safe to install.

Everything that is changed or left out is named in the bundle's warnings and refusals.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.text import Truncator, slugify

from brains.core.errors import Invalid, TooLarge
from brains.core.schemas import scrub_written
from recollect_client._shared import bundles
from recollect_client._shared.bundles import TOO_LARGE, Asset, Content, Pointer
from recollect_client._shared.redaction.scrubbing import redact
from recollect_client._shared.redaction.shapes import redact_shapes
from recollect_client._shared.text import decode_text
from skills import assets
from skills.front_matter import read_document, write_document
from skills.models import Skill
from skills.schemas import INSTRUCTION_BYTES, Refusal

_LONGEST_DESCRIPTION = 1024
_FLAGS = ("disable-model-invocation", "user-invocable")
_HARMLESS = (
    *("name", "description", "argument-hint", "when_to_use", "license", "compatibility"),
    *("version", "author", "tags", "metadata", *_FLAGS),
)
# Compared without dashes and underscores.
_OVERRIDES = re.compile(
    r".*(?:tools|permission|sandbox|approval|mcp).*|hooks|shell|model|effort|context|agent|subtask"
)

_LFS_POINTER = b"version https://git-lfs"
_UNUSABLE = {
    Pointer.LINK: "It is a symbolic link. Put the file itself in the skill's folder.",
    Pointer.SUBMODULE: "It is a git submodule. Copy its files in, or publish from its repository.",
}

_MARK = "[refused: shell interpolation]"
# Variables such as $1. A host fills them in first, perhaps with nothing, which joins their sides.
_GAP = r"(?:\$\{?\w++\}?+(?:\[\d+\])?+)*+"
_INLINE = re.compile(rf"(?<!\S)!{_GAP}`[^`]+`")
_FENCED = re.compile(r"(```|~~~)!.*?(?:\1|\Z)", re.DOTALL)
_BEFORE_BACKTICK = re.compile(rf"!(?={_GAP}`)")
_AFTER_FENCE = re.compile(rf"(`{_GAP}`{_GAP}`{_GAP})!")


@dataclass
class Bundle:
    kind: Skill.Kind = Skill.Kind.SKILL
    name: str = ""
    description: str = ""
    # Markdown and plain text.
    files: dict[str, str] = field(default_factory=dict)
    assets: dict[str, Asset] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)

    def refuse(self, path: str, reason: str, part: str | None = None) -> None:
        part = part and scrub_written(part)[:200]
        self.refused.append(Refusal(path=scrub_written(path), part=part, reason=reason))


def validate_bundle(
    sent: Mapping[str, Content], *, name: str | None, scripts: bool = False
) -> Bundle:
    """Return the installable bundle. That of instructions has no name unless `name` gives one.

    `scripts` says whether it may hold scripts and assets.
    """
    files = _with_checked_paths(sent)
    main = _main_file(files)
    folder, _, main_name = main.rpartition("/")
    is_skill = main_name.lower() == bundles.SKILL_FILE.lower()
    bundle = Bundle(Skill.Kind.SKILL if is_skill else Skill.Kind.INSTRUCTIONS)
    own_name = bundles.SKILL_FILE if is_skill else bundles.INSTRUCTIONS_FILE
    inside: dict[str, Content] = {}
    for path, content in files.items():
        if folder and not path.startswith(f"{folder}/"):
            bundle.refuse(path, f"It lies outside the folder of {own_name}.")
        elif path != main and not is_skill:
            bundle.refuse(path, f"Instructions are the one file {own_name}.")
        else:
            inside[own_name if path == main else path.removeprefix(f"{folder}/")] = content
    if reason := _why_unusable(inside[own_name]):
        raise Invalid(f"{own_name} cannot be read. {reason}")
    _add_files(bundle, inside, scripts=scripts)
    if not bundle.files.get(own_name, "").strip():
        raise Invalid(f"{own_name} is empty, or is not text. Save it as UTF-8 Markdown.")
    if is_skill:
        _check_no_script_is_missed(bundle, inside, scripts=scripts)
        _rewrite_main_file(bundle, name, folder.rpartition("/")[2])
    else:
        _describe_instructions(bundle, name)
    return bundle


def to_skill_name(text: str) -> str:
    """Turn text into a valid skill name, or return "" if nothing usable is left."""
    name = slugify(re.sub(r"[_./:]", " ", text))[:64].strip("-")
    return name if bundles.is_skill_name(name) else ""


def _with_checked_paths(sent: Mapping[str, Content]) -> dict[str, Content]:
    """Normalise the paths and drop system files. Raise if one escapes, or two collide."""
    files: dict[str, Content] = {}
    # Each file and folder as a file system that ignores case sees it.
    seen: dict[str, tuple[str, bool]] = {}
    for given, content in sent.items():
        path = unicodedata.normalize("NFC", given).replace("\\", "/").removeprefix("./")
        if bundles.escapes(path):
            raise Invalid(
                f"The path '{given[:200]}' escapes the skill's folder. Give a relative one, "
                "without '..'."
            )
        if bundles.is_litter(path):
            continue
        steps = path.split("/")
        for depth in range(1, len(steps) + 1):
            place, is_file = "/".join(steps[:depth]), depth == len(steps)
            other = seen.get(place.casefold())
            if other and (is_file or other != (place, False)):
                raise Invalid(f"The paths '{other[0]}' and '{path}' collide. Rename one of them.")
            seen[place.casefold()] = (place, is_file)
        files[path] = content
    return files


def _main_file(files: Mapping[str, Content]) -> str:
    wanted = (bundles.SKILL_FILE.lower(), bundles.INSTRUCTIONS_FILE.lower())
    found = sorted(
        (wanted.index(name), path.count("/"), path)
        for path in files
        if (name := path.rpartition("/")[2].lower()) in wanted
    )
    if not found:
        raise Invalid("There is no SKILL.md, for a skill, nor an AGENTS.md, for instructions.")
    if len(found) > 1 and found[0][:2] == found[1][:2]:
        raise Invalid(f"There are both {found[0][2]} and {found[1][2]}. Publish one at a time.")
    return found[0][2]


def _add_files(bundle: Bundle, sent: Mapping[str, Content], *, scripts: bool) -> None:
    texts: dict[str, str] = {}
    others: dict[str, Asset] = {}
    for path, content in sent.items():
        text = _text_of(content) if bundles.is_text_name(path) else None
        if reason := _why_unusable(content) or bundles.refusal_of(path, scripts=scripts):
            bundle.refuse(path, reason)
        elif text is not None and not text.startswith("#!"):
            texts[path] = text
            if isinstance(content, str) and ("\r" in content or content.startswith("\ufeff")):
                bundle.warnings.append(f"{path} now has Unix line ends, and no byte order mark.")
        elif scripts and (asset := _asset_of(content)):
            others[path] = asset
        elif text is None:
            bundle.refuse(path, "It is binary, a link, or a file that may not be read.")
        else:
            bundle.refuse(path, "It is a script.")
    text_bytes = sum(len(text.encode()) for text in texts.values())
    asset_bytes = sum(len(asset.data) for asset in others.values())
    if text_bytes > bundles.LARGEST_BUNDLE or asset_bytes > bundles.LARGEST_ASSETS:
        raise TooLarge(f"The bundle is too large. {TOO_LARGE}")
    for path, text in texts.items():
        _add_text(bundle, path, text)
    for path, asset in others.items():
        _add_asset(bundle, path, asset)


def _why_unusable(content: Content) -> str:
    """Return why this only stands in for a file, or "" if it is one."""
    if isinstance(content, Pointer):
        return _UNUSABLE[content]
    if (asset := _asset_of(content)) and asset.data.startswith(_LFS_POINTER):
        return "It is only a Git LFS pointer. Run `git lfs pull`, and publish the folder."
    return ""


def _text_of(content: Content) -> str | None:
    if isinstance(content, Asset):
        return decode_text(content.data)
    asset = _asset_of(content)
    return decode_text(asset.data, "utf-8") if asset else None


def _asset_of(content: Content) -> Asset | None:
    if isinstance(content, str) and not _is_binary(content):
        return Asset(content.encode())
    return content if isinstance(content, Asset) else None


def _add_text(bundle: Bundle, path: str, text: str) -> None:
    if (scrubbed := scrub_written(text)) != text:
        line = _first_change(text, scrubbed)
        bundle.warnings.append(f"{path} held a secret or private text. It now reads: {line}")
    bundle.files[path] = _remove_commands(bundle, path, scrubbed)


def _add_asset(bundle: Bundle, path: str, sent: Asset) -> None:
    """Add a script or an asset. Redaction could break it, so one with a secret is left out."""
    asset = assets.tidied(path, sent)
    text = assets.as_text(asset.data) or ""
    if (redacted := redact_shapes(text)) != text:
        line = _first_change(text, redacted)
        bundle.refuse(path, f"It holds a secret, which belongs in the environment: {line}")
        return
    if asset.data != sent.data:
        bundle.warnings.append(f"{path} is now UTF-8 with Unix line ends, so that it runs.")
    if assets.is_script(path, asset) and (redacted := redact(text)) != text:
        line = _first_change(text, redacted)
        bundle.warnings.append(f"{path} may hold a secret, and is kept as it is: {line}")
    bundle.assets[path] = asset


def _check_no_script_is_missed(
    bundle: Bundle, sent: Mapping[str, Content], *, scripts: bool
) -> None:
    """Raise if the text names a script that was refused, since the skill would be broken."""
    missed = [
        refusal
        for refusal in bundle.refused
        if refusal.part is None
        and refusal.path in sent
        and assets.is_script(refusal.path, _asset_of(sent[refusal.path]))
        and assets.is_named(refusal.path, bundle.files)
    ]
    if not missed:
        return
    paths = ", ".join(refusal.path for refusal in missed)
    remedy = (
        "Take them out of the text, or publish the skill with its scripts and not as text only. "
        "An administrator can allow that under Script grants in admin."
    )
    cause = " ".join(map(str, missed)) if scripts else remedy
    raise Invalid(f"Its text has the agent run {paths}, which would be missing. {cause}")


def _is_binary(sent: str) -> bool:
    """Say whether a binary file was sent as a JSON string. Parsing made U+FFFD of its NULs."""
    return sent.count("\ufffd") > max(3, len(sent) // 20)


def _first_change(old: str, new: str) -> str:
    pairs = zip(old.split("\n"), new.split("\n"), strict=False)
    return next((line.strip()[:120] for before, line in pairs if before != line), "")


def _remove_commands(bundle: Bundle, path: str, text: str) -> str:
    """Replace the markup by which a host runs a shell command as it loads a skill."""
    commands: list[str] = []
    for markup in (_FENCED, _INLINE):
        commands += [" ".join(match[0].split()) for match in markup.finditer(text)]
        text = markup.sub(_MARK, text)
    for command in commands[:20]:
        bundle.refuse(path, "A host would run it as a shell command.", command)
    return text


def _rewrite_main_file(bundle: Bundle, given_name: str | None, folder: str) -> None:
    """Set the bundle's name and description, and rewrite SKILL.md with safe front matter."""
    written, body, warnings = read_document(bundle.files[bundles.SKILL_FILE])
    bundle.warnings += warnings
    fields = _harmless_fields(bundle, written)
    description = str(fields.pop("description", ""))
    if not description:
        description = _summary_of(body)
        bundle.warnings.append("There is no `description`, so the first paragraph serves as one.")
    if not description:
        raise Invalid("SKILL.md has no text. Say what the skill does, and when to use it.")
    if len(description) > _LONGEST_DESCRIPTION:
        bundle.warnings.append(
            f"`description` was cut to {_LONGEST_DESCRIPTION} characters, the hosts' limit."
        )
    bundle.description = description[:_LONGEST_DESCRIPTION]
    heading = re.search(r"(?m)^#+ (.+)", body)
    fallbacks = [folder, heading[1] if heading else "", " ".join(description.split()[:5])]
    _set_name(bundle, given_name, str(fields.pop("name", "")), fallbacks)
    text = write_document({"name": bundle.name, "description": bundle.description, **fields}, body)
    # OpenCode would also run what lies between `println!` and the next backtick.
    safe = _AFTER_FENCE.sub(r"\1 !", _BEFORE_BACKTICK.sub("! ", text))
    if safe != text:
        line = _first_change(text, safe)
        bundle.warnings.append(
            f"OpenCode would take a `!` for a command, so it got a space: {line}"
        )
    bundle.files[bundles.SKILL_FILE] = safe


def _harmless_fields(bundle: Bundle, written: dict[str, Any]) -> dict[str, Any]:
    """Return the front matter without keys that change what a host permits.

    Unknown keys move under `metadata`, since a host may give them a meaning later.
    """
    fields: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for key, value in written.items():
        if key in _FLAGS:
            fields[key] = str(value).lower() in ("true", "yes", "on")
        elif key in _HARMLESS and (key != "metadata" or isinstance(value, dict)):
            fields[key] = value
        elif _OVERRIDES.fullmatch(re.sub("[-_]", "", key)):
            bundle.refuse(bundles.SKILL_FILE, "It changes what a host permits or runs.", key)
        else:
            unknown[key] = value
            bundle.warnings.append(f"`{key}` is not a standard key, and moved under `metadata`.")
    if unknown:
        fields["metadata"] = fields.get("metadata", {}) | unknown
    return fields


def _set_name(bundle: Bundle, given: str | None, written: str, fallbacks: list[str]) -> None:
    bundle.name = next(filter(None, map(to_skill_name, [given or written, *fallbacks])), "")
    if not bundle.name:
        raise Invalid("The skill needs a `name` of Latin letters, digits and dashes.")
    if bundle.name.startswith("recollect-"):
        raise Invalid("Names that begin with 'recollect-' are the plugin's own. Choose another.")
    if given and written and to_skill_name(written) != bundle.name:
        bundle.warnings.append(f"It stays {bundle.name}, whatever `name` its front matter gives.")
    elif bundle.name != (given or written):
        cause = "Hosts take only lower-case names with dashes" if written else "There is no `name`"
        bundle.warnings.append(f"{cause}, so the skill is called {bundle.name}.")


def _describe_instructions(bundle: Bundle, name: str | None) -> None:
    text = bundle.files[bundles.INSTRUCTIONS_FILE]
    bundle.name, bundle.description = to_skill_name(name or ""), _summary_of(text)
    if len(text.encode()) > INSTRUCTION_BYTES:
        bundle.warnings.append(
            f"A session is given the first {INSTRUCTION_BYTES:,} bytes of instructions, and told "
            "how to fetch the rest."
        )


def _summary_of(body: str) -> str:
    paragraphs = re.sub(r"(?m)^(?:#+ .*|-{3,})$", "", body).strip().split("\n\n")
    return Truncator(" ".join((paragraphs[0] or body.strip("#-\n ")).split())).chars(200)
