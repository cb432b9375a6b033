import pytest

from tests.support.sessions import A_FIX, TRACEBACK, HostSession, edit, fails, passes, prompt, reply

PYTEST_FAILURE = "E       KeyError: 'vat_rate'\nFAILED test_calc.py::test_add\n1 failed in 0.1s"


@pytest.fixture
def learn(writer):
    def fixes(*events):
        HostSession(writer.agent).play(*events)
        return [claim["text"] for claim in writer.api.claims(kind="fix", status="active")]

    return fixes


def test_a_fix_says_what_failed_what_changed_and_what_proved_it(writer, learn):
    assert learn(*A_FIX) == [
        "`python3 test_calc.py` failed with `AssertionError: add is wrong`. "
        "Fix: in `calc.py`, changed `return a - b` to `return a + b`. "
        "Then `python3 test_calc.py && echo passed` passed."
    ]
    citations = writer.api("memory.inspect", id=writer.api.claims(kind="fix")[0]["id"])["citations"]
    assert [(c["kind"], c["succeeded"]) for c in citations] == [
        ("command", False),
        ("edit", None),
        ("command", True),
    ]


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        ("pytest -x tests/test_calc.py", "cd /repo && python -m pytest -q tests/test_calc.py 2>&1"),
        ("pytest tests/test_calc.py::test_add", "pytest tests/test_calc.py"),
        ("pytest tests/test_calc.py", "uv run pytest"),
        ("CI=1 npm test", "npm test | tail -5"),
        ("make build && make check", "make build && make check && git status"),
    ],
)
def test_the_proof_may_be_spelled_differently(learn, failing, passing):
    assert len(learn(fails(failing), edit(), passes(passing))) == 1


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([fails("pytest"), edit()], id="never run again"),
        pytest.param([fails("pytest"), edit(), fails("pytest")], id="still failing"),
        pytest.param([fails("pytest"), passes("pytest")], id="flaky"),
        pytest.param([edit(), fails("pytest"), passes("pytest")], id="edited before"),
        pytest.param([fails("pytest"), edit(), passes("ruff check")], id="another command"),
        pytest.param([fails("pytest"), edit(), passes("pytest a_test.py")], id="fewer tests"),
        pytest.param([fails("make check"), edit(), passes("make")], id="another target"),
        pytest.param([fails("pytest"), edit(), passes("pytest || true")], id="status ignored"),
        pytest.param(
            [fails("pytest"), edit(), passes("pytest | tail", PYTEST_FAILURE)], id="piped"
        ),
        pytest.param([fails("pytest"), edit(), passes("pytest", "no tests ran")], id="ran nothing"),
        pytest.param(
            [fails("cd api && npm test"), edit(), passes("cd web && npm test")], id="elsewhere"
        ),
        pytest.param([fails("pytest"), edit(), passes("git stash && pytest")], id="stashed"),
        pytest.param(
            [fails("DB=pg make check"), edit(), passes("DB=lite make check")], id="other setting"
        ),
        pytest.param(
            [fails("pytest"), edit("README.md"), passes("pytest")], id="only prose edited"
        ),
        pytest.param([fails("pytest"), passes("pip list"), passes("pytest")], id="only looked"),
        pytest.param(
            [fails("pytest"), passes("pip install a"), fails("pytest"), passes("pytest")],
            id="no help",
        ),
        pytest.param([fails("grep -r add ."), edit(), passes("grep -r add .")], id="a search"),
        pytest.param(
            [fails("pytest"), edit("a.py", "x", "y"), edit("a.py", "y", "x"), passes("pytest")],
            id="edit taken back",
        ),
    ],
)
def test_what_is_not_proven_is_no_fix(learn, events):
    assert learn(*events) == []


def test_a_failure_hidden_by_a_pipe_still_counts(learn):
    piped = "pytest 2>&1 | tail -20"
    [fix] = learn(passes(piped, PYTEST_FAILURE), edit(), passes(piped, "1 passed"))
    assert "`KeyError: 'vat_rate'`" in fix


@pytest.mark.parametrize(
    "error",
    [
        "src/app.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "error[E0382]: borrow of moved value: name",
        "./main.go:9:2: undefined: fmt.Printn",
        "E       assert -1 == 5",
        "[test] ERROR task failed",
        "",
    ],
)
def test_an_ordinary_error_teaches_nothing(learn, error):
    assert learn(fails("make build", error), edit(), passes("make build")) == []


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([edit("a.py"), fails("pytest"), edit(), passes("pytest")], id="its own slip"),
        pytest.param([fails("pytest"), edit(), edit("b.py"), passes("pytest")], id="two files"),
        pytest.param([fails("pytest"), edit(after="x\n" * 30), passes("pytest")], id="a rewrite"),
        pytest.param([fails("git push"), passes("git pull"), passes("git push")], id="git"),
        pytest.param([fails("lint"), passes("git stash && lint")], id="stashed with no edit"),
        pytest.param(
            [
                passes("bun test | tail", f"{TRACEBACK}\n1309 pass, 0 fail"),
                edit(),
                passes("bun test"),
            ],
            id="it had passed",
        ),
    ],
)
def test_only_a_plain_remedy_for_a_real_failure_is_a_fix(learn, events):
    assert learn(*events) == []


@pytest.mark.parametrize(
    "error", ["Error: Cannot find module 'left-pad'", "fatal: port 5433 is already in use"]
)
def test_the_error_is_picked_out_of_the_noise(learn, error):
    output = f"Compiling shop v0.1\n{error}\n   at line 3\nmake: *** [build] Stopped"
    [fix] = learn(fails("make build", output), edit(), passes("make build"))
    assert f"failed with `{error}`" in fix


def test_later_turns_edits_are_not_taken_for_the_fix(learn):
    styling = [event for n in range(9) for event in (prompt("Bluer"), edit(f"{n}.css"), reply())]
    assert learn(fails("pytest"), edit("tax.py"), reply(), *styling, passes("pytest")) == []


@pytest.mark.parametrize(
    ("between", "proof", "remedy"),
    [
        (
            [edit("README.md"), passes("pip install pyyaml")],
            "pytest",
            "ran `pip install pyyaml`. Then it passed.",
        ),
        (
            [passes("rm -rf .cache"), fails("pytest"), passes("make migrate")],
            "pytest",
            "ran `make migrate`. Then it passed.",
        ),
        ([], "pip install pyyaml && pytest", "ran `pip install pyyaml && pytest`, which passed."),
        ([], "TZ=UTC pytest", "ran `TZ=UTC pytest`, which passed."),
    ],
)
def test_a_fix_may_be_a_command(learn, between, proof, remedy):
    [fix] = learn(fails("pytest"), *between, passes(proof))
    assert fix.endswith(f"Fix: {remedy}")


def test_skipping_a_test_is_no_fix(learn):
    skip = edit("test_calc.py", "def test_add():", "@pytest.mark.skip\ndef test_add():")
    assert learn(fails("pytest", PYTEST_FAILURE), skip, passes("pytest", "1 skipped")) == []


def test_writing_the_code_for_a_test_that_came_first_is_no_fix(learn):
    test = edit("test_text.py", "", "from text import slugify")
    red = fails("pytest", "ImportError: cannot import name 'slugify'")
    assert learn(test, red, edit("text.py", "", "def slugify(): ..."), passes("pytest")) == []
