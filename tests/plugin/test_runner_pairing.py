"""Pairing a runner from a terminal, against the real server."""


def test_a_runner_pairs_once_unless_it_is_asked_to_pair_again(machine, browser, brain, dead_url):
    def pair(*options):
        with machine.running("runner", "--no-browser", *options, "list") as process:
            link = next(line.strip() for line in process.stdout if "://" in line)
            browser.decide(link, brain.brain, "approve")
            return process.stdout.read()

    assert "Paired with" in pair("--server", browser.url)

    again = machine.recollect("runner", "--server", f"{browser.url}/", "list")
    elsewhere = machine.recollect("runner", "--server", dead_url, "list")
    unknown = machine.recollect("runner", "allow", "github")

    assert again.stdout == "Nothing is allowed.\n"
    assert dead_url in elsewhere.stderr
    assert "No connection called github" in unknown.stderr
    assert "Paired with" in pair("--pair")
