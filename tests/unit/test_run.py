"""When a module takes its playbook for cancelled."""

import signal
import subprocess
import sys

from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run, process_birth

# As ansible-core's handler does, when the KeyboardInterrupt that it raises is lost.
LINGERING_PLAYBOOK = """
import os, select, signal
signal.signal(signal.SIGINT, lambda number, frame: (signal.signal(number, signal.SIG_DFL), os.write(1, b"\\n")))
os.write(1, b"\\n")
while not select.select([0], [], [], 0.05)[0]:
    pass
"""


def test_a_playbook_that_lingers_after_ctrl_c_counts_as_cancelled():
    command = [sys.executable, "-c", LINGERING_PLAYBOOK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as playbook:
        playbook.stdout.readline()
        run = Run(playbook_pid=playbook.pid, playbook_birth=process_birth(playbook.pid))
        assert run.playbook_birth and not run.cancelled

        playbook.send_signal(signal.SIGINT)
        playbook.stdout.readline()

        assert (playbook.poll(), run.cancelled) == (None, True)
