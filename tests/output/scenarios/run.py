"""run.py SCENARIO RANKS COMMAND...: plays a scenario in the present directory.

COMMAND runs `output-script` with RANKS clients.
"""

import re
import subprocess
import sys

import faults
import files
import reading


def play(script, failure=None):
    script.save()
    run = subprocess.run(sys.argv[3:], check=False, capture_output=True, text=True)
    assert (run.returncode != 0) == bool(failure), run.stderr
    assert (failure or "") in run.stderr, run.stderr
    assert not re.search(r"call \d+:", run.stderr), run.stderr
    return run


play.command = sys.argv[3:]
{**vars(files), **vars(reading), **vars(faults)}[sys.argv[1]](play, int(sys.argv[2]))
