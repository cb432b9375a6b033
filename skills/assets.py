"""Recognise scripts, and save them so that they run."""

import codecs
import re
from collections.abc import Mapping

from recollect_client._shared.bundles import SKILL_FILE, WINDOWS_SCRIPTS, Asset, is_script_name
from recollect_client._shared.file_kinds import extension_of

_SCRIPT_FOLDERS = ("scripts/", "bin/")


def as_text(data: bytes, encoding: str = "utf-8") -> str | None:
    """Return the bytes as text with nothing changed, or None if they are binary."""
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def is_script(path: str, asset: Asset | None) -> bool:
    """Return whether a file is a program. Without its bytes, its path decides."""
    is_bare_command = path.startswith(_SCRIPT_FOLDERS) and not extension_of(path)
    return is_script_name(path) or is_bare_command or bool(asset and asset.data.startswith(b"#!"))


def tidied(path: str, asset: Asset) -> Asset:
    """Return a script as UTF-8 with Unix line ends, and any other file as it is.

    `#!` makes a file executable, since browsers and Windows lose that bit.
    """
    is_wide = asset.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = as_text(asset.data, "utf-16" if is_wide else "utf-8-sig")
    if text is None or extension_of(path) in WINDOWS_SCRIPTS:
        return asset
    # Beside line feeds, a lone carriage return is part of the code.
    data = re.sub(r"\r{1,2}\n" if "\n" in text else r"\r", "\n", text).encode()
    plain = Asset(data, asset.executable or text.startswith("#!"))
    return plain if is_script(path, plain) else asset


def is_named(path: str, texts: Mapping[str, str]) -> bool:
    """Return whether any text gives the path, or SKILL.md the file's or the module's name."""
    name = path.rpartition("/")[2]
    short_names = [name] if extension_of(name) else []
    if path.endswith(".py") and path != name:
        short_names.append(path.removesuffix(".py").replace("/", "."))
    in_main_file = any(_has_word(texts[SKILL_FILE], each) for each in short_names)
    return in_main_file or any(_has_word(text, path) for text in texts.values())


def _has_word(text: str, word: str) -> bool:
    pattern = rf"(?<![\w-]){re.escape(word)}(?![\w-]|\.\w)"
    return word in text and re.search(pattern, text) is not None
