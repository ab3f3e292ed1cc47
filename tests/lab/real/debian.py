"""Debian's packages, unpacked into the cache and not installed, so that no service starts on the host."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys

from lab.binaries import CACHE

PACKAGES = [
    "busybox-static",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "haproxy",
    "iproute2",
    "iptables",
    "libnginx-mod-http-echo",
    "nginx",
    "openssh-client",
    "openssh-server",
    "redis-server",
    "redis-tools",
    "runc",
    *os.environ.get("LAB_PACKAGES", "").split(),  # what only one make target needs
]


def unpacked():
    """Return a directory which, laid under /usr, adds the packages and whatever they need that the host lacks."""
    root = CACHE / f"debian-{hashlib.sha256(' '.join(PACKAGES).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "debian.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            print(f"Unpacking {', '.join(PACKAGES)} into {root}", file=sys.stderr)
            _unpack(root.with_suffix(".partial")).rename(root)
    return root / "usr"


def _unpack(root):
    shutil.rmtree(root, ignore_errors=True)
    downloads = root / "downloads"
    for directory in ("archives", "lists"):
        (downloads / directory / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::Cache={downloads}", "-o", f"Dir::State::Lists={downloads}/lists"]
    apt += ["-o", "APT::Sandbox::User=root", "-o", "Debug::NoLocking=true"]
    subprocess.run([*apt, "update"], check=True)
    fetch = ["install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"]
    subprocess.run([*apt, *fetch, *PACKAGES], check=True)
    for package in downloads.glob("archives/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    shutil.rmtree(downloads)
    for name in ("bin", "sbin", "lib"):
        if (root / name).exists():
            subprocess.run(["cp", "--archive", "--no-clobber", root / name, root / "usr"], check=False)
    for family in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):  # what update-alternatives would link
            (root / "usr/sbin" / f"{family}{suffix}").symlink_to("xtables-nft-multi")
    return root
