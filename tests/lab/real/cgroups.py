"""Control groups (v1) beneath the caller's own.

As a script, it waits for the end of its standard input and then removes the groups named.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

MOUNTS = Path("/sys/fs/cgroup")


def own():
    """Return {controllers: directory} for this process."""
    groups = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        mount = MOUNTS / controllers.removeprefix("name=")
        if controllers and mount.is_dir():
            # A container may see its own group as the mount's root.
            groups[controllers] = mount / path[1:] if (mount / path[1:]).is_dir() else mount
    return groups


def create(name):
    """Make a group in each hierarchy, and return their directories."""
    directories = [parent / name for parent in own().values()]
    for directory in directories:
        directory.mkdir()
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (directory / setting).exists():
                (directory / setting).write_text((directory.parent / setting).read_text())
    return directories


def joining(directories):
    """Return the words that run a command inside these groups."""
    joins = "".join(f"echo $$ > '{directory}/cgroup.procs' && " for directory in directories)
    return ["sh", "-c", joins + 'exec "$@"', "sh"]


def remove(directories):
    """Remove groups and their children, as soon as their processes have gone."""
    deadline = time.monotonic() + 60
    while any(map(os.path.exists, directories)) and time.monotonic() < deadline:
        for directory in directories:
            for path, _, _ in os.walk(directory, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(path)
        time.sleep(0.1)


if __name__ == "__main__":
    sys.stdin.read()
    remove(sys.argv[1:])
