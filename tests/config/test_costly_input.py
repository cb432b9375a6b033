"""Small inputs that could cost much. Each has a result that shows the cheap way was taken."""

import io
import zipfile

from brains.core.diffs import diff_of
from recollect_client._shared.bundles import read_zip
from tests.support.sessions import HostSession, prompt


def test_wide_tables_with_short_rows_are_shown_as_typed(writer):
    table = "|" * 301 + "\n" + "|-" * 300 + "|\n" + "x\n" * 200
    html = writer.api("page.preview", text="\n".join([table] * 5))["html"]
    assert ("<td" in html, len(html) < 20_000) == (False, True)
    assert "<td" in writer.api("page.preview", text="|a|b|\n|-|-|\n|1|\n")["html"]


def test_deep_front_matter_is_taken_as_text(manager):
    nested = "[" * 3000 + "]" * 3000
    manager.api(
        "skills.publish", files={"release/SKILL.md": f"---\ndescription: {nested}\n---\nTag."}
    )
    assert manager.api("skills.inspect", name="release")["description"].startswith("[[[")


def test_a_diff_of_equal_lines_has_only_the_change():
    before = "same\n" * 2000
    changes = [x for x in diff_of(before, f"{before}new\n{before}").split("\n") if x[0] in "+-"]
    assert (len(changes), changes.count("+new")) == (2001, 1)


def test_generics_hide_no_request_to_remember(writer):
    code = "Map<String, List<Order>> byUser = new HashMap<String, List<Order>>();\n" * 200
    HostSession(writer.agent).play(prompt(f"{code}\nRemember: refunds take a day."))
    assert [claim["text"].lower() for claim in writer.api.claims()] == ["refunds take a day."]


def test_a_zips_names_are_utf_8_even_without_the_flag():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("XXbersicht.md", "Text")
    assert list(read_zip(file.getvalue().replace(b"XX", "Ü".encode()))) == ["Übersicht.md"]
