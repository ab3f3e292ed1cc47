"""A stand-in for `ssh` to a machine that is patched and rebooted. It runs nothing: it notes each step and answers.

The directory in LAB_MACHINE holds `packages` (apt, dnf, ...) and `boot_id`, and gets `steps`. With a file `drops`, the
connection is lost at the upgrade.
"""

import json
import os
import re
import sys
import uuid
from pathlib import Path


def answer_module(machine, name):
    if name in ("apt", "dnf") and (machine / "drops").exists():
        sys.stderr.write("Connection closed by remote host\n")
        sys.exit(255)
    facts = {"ansible_pkg_mgr": (machine / "packages").read_text(), "ansible_distribution": "Any"}
    facts |= {"ansible_distribution_version": "1", "ansible_os_family": "Any"}
    answers = {"setup": {"ansible_facts": facts}, "find": {"files": [{"path": "/sbin/shutdown"}]}}
    return json.dumps(answers.get(name, {"changed": True}))


def main():
    machine, command = Path(os.environ["LAB_MACHINE"]), sys.argv[-1]
    if as_root := re.search(r"BECOME-SUCCESS-\w+", command):
        print(as_root[0], flush=True)
    step = ""
    if "python" in command:
        step = re.search(r"ansible\.modules\.(\w+)['\"]", sys.stdin.read())[1]
        print(answer_module(machine, step))
    elif "boot_id" in command:
        print((machine / "boot_id").read_text())
    elif "shutdown" in command:
        step = "shutdown"
        (machine / "boot_id").write_text(str(uuid.uuid4()))
    if step and step not in ("setup", "find"):
        with (machine / "steps").open("a") as steps:
            print(step, "as root" if as_root else "", file=steps)


if __name__ == "__main__":
    main()
