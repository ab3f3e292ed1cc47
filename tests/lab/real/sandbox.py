"""Runs a command in network, mount and PID namespaces of its own, with no route out.

The kernel ends every process, mount, file and interface in them with the command, however that ends.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from lab import binaries
from lab.real import cgroups, debian

GATEWAY = "10.10.0.1"
BRIDGE = "lab0"
SCRATCH = binaries.CACHE / "scratch"
UNAVAILABLE = 77  # the exit status on a machine that cannot run real nodes
# A group's default is one process's share of a busy machine, which starves a cluster of some thirty daemons.
CPU_SHARES = 8 * 1024
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
SETUP = f"""
set -e
mount -t overlay overlay -o "ro,lowerdir=/usr:$1" /usr
mount -t tmpfs tmpfs "$TMPDIR"
shift
ip link set lo up
cd /proc/sys/net/ipv4
echo 1 > ip_forward
for scope in all default; do echo 0 > conf/$scope/send_redirects; echo 0 > conf/$scope/rp_filter; done
cd "$OLDPWD"
ip link add {BRIDGE} address 02:00:00:00:00:01 type bridge
ip address add {GATEWAY}/16 dev {BRIDGE}
ip link set {BRIDGE} up
"$@"
exit $?  # keeps the shell as process 1, which reaps orphans
"""


def is_inside():
    return os.environ.get("LAB_SANDBOX") == "1"


def obstacle():
    """Return why this machine cannot run real nodes, if it cannot."""
    if os.geteuid() != 0:
        return "they need root"
    if missing := [name for name in ("apt-get", "unshare", "nsenter", "setpriv") if not shutil.which(name)]:
        return f"they need Debian's {', '.join(missing)}"
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return "they need the right to create namespaces"
    if "memory" not in cgroups.own() or not os.access(cgroups.own()["memory"], os.W_OK):
        return "they need writable cgroup v1 hierarchies"
    return None


def main(command):
    if not command:
        sys.exit("usage: python -m lab.real COMMAND...")
    if reason := obstacle():
        print(f"Real kubelets cannot run here: {reason}.", file=sys.stderr)
        return UNAVAILABLE
    binaries.kubernetes()
    packages = debian.unpacked()
    SCRATCH.mkdir(exist_ok=True)
    groups = cgroups.create(f"lab-{os.getpid()}")
    for shares in (group / "cpu.shares" for group in groups):
        if shares.exists():
            shares.write_text(str(CPU_SHARES))
    janitor = subprocess.Popen(
        [sys.executable, "-IS", cgroups.__file__, *groups], stdin=subprocess.PIPE, start_new_session=True
    )
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
    environment = {**os.environ, "LAB_SANDBOX": "1", "TMPDIR": str(SCRATCH), "PATH": path}
    shell = ["bash", "-c", SETUP, "sandbox", packages, *command]
    sandbox = subprocess.Popen(
        [*cgroups.joining(groups), "setpriv", "--pdeathsig", "KILL", *UNSHARE, *shell], env=environment
    )
    try:
        return sandbox.wait()
    except KeyboardInterrupt:
        sandbox.kill()
        return 128 + signal.SIGINT
    finally:
        janitor.communicate()
