"""Other agents' instruction files, through the real `recollect snapshot`."""

from tests.plugin.test_anchors import commit, snapshot

FILES = {
    "GEMINI.md": "# Rules\n\n- Never edit the schema by hand.\n",
    ".cursorrules": "The shop sells tea.\n\n# Money\nAlways store money in cents.\n",
    ".cursor/rules/all.mdc": (
        "---\ndescription: You must always read this\nglobs: *.py\nalwaysApply: true\n---\n"
        "Avoid global state in workers.\n"
    ),
    "web/.cursor/rules/ui/react.mdc": (
        "---\r\ndescription:\r\nglobs: src/**/*.{ts,tsx}, *.jsx\r\nalwaysApply: false\r\n---\r\n"
        "# React\r\n- Never use default exports.\r\n"
    ),
    ".github/copilot-instructions.md": "Prefer small pull requests.\n",
    ".github/instructions/sql.instructions.md": (
        '---\napplyTo: "**/*.sql"\n---\nDo not select every column.\n'
    ),
    ".github/instructions/all.instructions.md": "---\napplyTo: '**'\n---\nDates must be in UTC.\n",
    ".github/instructions/notes.md": "Never mind this file.\n",
    "rules/other.mdc": "Never mind that file.\n",
}


def test_they_teach_as_agents_md_does(online, clone, brain):
    commit(online, clone, FILES)

    snapshot(online, clone)

    assert {claim["text"]: claim["status"] for claim in brain.list()} == dict.fromkeys(
        [
            "Never edit the schema by hand.",
            "Always store money in cents.",
            "Avoid global state in workers.",
            "For `src/**/*.{ts,tsx}`, `*.jsx`: Never use default exports.",
            "Prefer small pull requests.",
            "For `**/*.sql`: Do not select every column.",
            "Dates must be in UTC.",
        ],
        "active",
    )


def test_a_rule_that_moves_to_other_files_goes_to_review(online, clone, brain):
    path = ".cursor/rules/sql.mdc"
    for glob in ("*.sql", "*.psql"):
        commit(online, clone, {path: f'---\nglobs:\n  - "{glob}"\n---\nAvoid nested views.\n'})
        snapshot(online, clone)

    assert {claim["text"]: claim["status"] for claim in brain.list()} == {
        "For `*.sql`: Avoid nested views.": "held",
        "For `*.psql`: Avoid nested views.": "active",
    }
