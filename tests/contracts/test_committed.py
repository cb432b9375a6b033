from tests.contracts import files


def test_no_change_would_break_a_client():
    assert files.breaks_since(files.FOLDER, files.current()) == []


def test_the_committed_contracts_are_current():
    stale = [
        name
        for name, contract in files.current().items()
        if (files.FOLDER / name).read_text() != files.as_text(contract)
    ]
    assert not stale, "Run `make contracts`, and commit what it writes."
