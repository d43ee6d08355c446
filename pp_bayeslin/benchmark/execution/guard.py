"""Run as ``guard.py PID FOLDER``: when standard input closes, end that worker with all it started, and tidy up.

The input closes when the benchmark says so, and also when the benchmark is killed and can say nothing. The worker
could not keep this watch itself, since compiled code may never give its other threads a turn.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress


def main(pid: str, folder: str) -> None:
    sys.stdin.read()
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", pid], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(int(pid), signal.SIGKILL)
    for _ in range(20):  # a dying process may write one more file
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            break
        time.sleep(0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
