"""Outlives a lab, however that ends, to kill its process groups and remove its directory.

Standard input carries `+PID` and `-PID` lines; its end means that the lab is gone.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def main(directory):
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
    for _ in range(20):  # a dying process may write once more
        shutil.rmtree(directory, ignore_errors=True)
        if not os.path.exists(directory):
            break
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
