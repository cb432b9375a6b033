def test_disconnecting_with_nothing_connected_says_so(machine):
    result = machine.recollect("disconnect", "--all")

    assert (result.returncode, result.stdout) == (0, "No folder is connected.\n")
