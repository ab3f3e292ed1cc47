"""Programs from conda-forge, installed once into the user's cache."""

import asyncio
import fcntl
import os
import subprocess
import sys
from pathlib import Path

KUBERNETES_VERSION = os.environ.get("LAB_KUBERNETES_VERSION", "1.34.3")
KUBERNETES_MINOR = int(KUBERNETES_VERSION.split(".")[1])
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bluegreen-nodepool"


def kubernetes():
    """Return the directory that holds etcd, kube-apiserver, kubectl, kubelet and the rest."""
    packages = [f"kubernetes-{part}=={KUBERNETES_VERSION}" for part in ("server", "client", "node")]
    return install(f"kubernetes-{KUBERNETES_VERSION}", [*packages, "etcd"])


def install(name, packages):
    """Return the `bin` directory of an environment with these packages."""
    prefix = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A package's record is written after its files, so a killed install is taken up again.
        if not all(any(prefix.glob(f"conda-meta/{package.split('=')[0]}-[0-9]*.json")) for package in packages):
            print(f"Installing {', '.join(packages)} into {prefix}", file=sys.stderr)
            # Its own process keeps the installer's threads and memory out of the tests.
            subprocess.run([sys.executable, "-P", __file__, str(prefix), *packages], check=True)
    return prefix / "bin"


async def _install(prefix, packages):
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's threads can outlive the interpreter's shutdown
