"""`python -m ndl` is the `needle` program."""

import os
import signal
import subprocess
import sys
from pathlib import Path

program = Path(__file__).with_name("needle")
if sys.platform == "win32":
    # Windows has no exec. Ctrl-C reaches the program too, which decides what to do about it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(subprocess.call([program.with_suffix(".exe"), *sys.argv[1:]]))
else:
    os.execv(program, ["needle", *sys.argv[1:]])
