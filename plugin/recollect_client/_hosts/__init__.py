"""The agent hosts. All that is particular to one host lies in its folder.

To add a host, put its name in `registry.NAMES`, and make a folder of that name (with `_` for `-`):

    __init__.py      `HOST`, a `registry.Host`
    hooks.py         the functions of `registry.Adapter`, and if its hooks miss some of what is
                     said, those of `transcripts.TailParser`
    installer.py     `Installer`, a subclass of `installer.BaseInstaller`, or of
                     `drop_in.DropInInstaller` where no command of the host's does the work
    transcripts.py   optional, for `recollect backfill`: `read_all`, a `readers.TranscriptReader`
    memory_files.py  optional, for `recollect backfill`: `read_all`, a `readers.MemoryReader`
    headless.py      optional, for `recollect learn`: `Headless`, a subclass of `BaseHeadless`

A hook loads only the first two, so they may import nothing beyond the standard library.
"""
