"""Shows Python, on a simulated host, that host's name and files in place of this machine's."""

import builtins
import os
import socket

ROOT = os.environ["LAB_HOST"]
OWN = ("/etc/cni/", "/etc/kubernetes/", "/etc/machine-id", "/proc/net/", "/run/", "/sys/class/", "/var/run/")


def moved(path):
    return ROOT + path if isinstance(path, str) and path.startswith(OWN) else path


def redirect(owner, name):
    original = getattr(owner, name)
    setattr(owner, name, lambda path, *args, **options: original(moved(path), *args, **options))


redirect(builtins, "open")
redirect(os.path, "exists")
redirect(os, "listdir")
redirect(os, "remove")
socket.gethostname = lambda: os.path.basename(ROOT)
# A runtime answers where its socket's path exists.
socket.socket.connect_ex = lambda self, path: 0 if os.path.exists(path) else 2
