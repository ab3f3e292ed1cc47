"""Container images, assembled from the programs of Debian's packages."""

import hashlib
import io
import json
import os
import platform
import re
import subprocess
import tarfile
from pathlib import Path

PAUSE = "lab.test/pause:1"
# Both hold busybox, nginx and Redis. SIGTERM ends nginx at once; SIGQUIT lets it finish its requests first.
APP = "lab.test/app:1"
APP_STOPPED_BY_SIGQUIT = "lab.test/app:sigquit"
SETTINGS = {PAUSE: {}, APP: {}, APP_STOPPED_BY_SIGQUIT: {"StopSignal": "SIGQUIT"}}
PROGRAMS = [
    "/usr/sbin/nginx",
    "/usr/lib/nginx/modules/ngx_http_echo_module.so",
    "/usr/bin/redis-server",
    "/usr/bin/redis-cli",
]
UNNEEDED = re.compile(r"/(bitcode|llvmjit.*|tests?|config-3[^/]*|man|pip|setuptools)(/|$)")
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())
IDLE = ["sh", "-c", "trap exit TERM; sleep 1000000 & wait"]


def write_archive(path, more=()):
    """Write the images in the form that `ctr images import` reads. `more` are files and directories to add."""
    layer = _layer([*map(Path, more)])
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    with tarfile.open(path, "w") as archive:
        add_file(archive, "layer.tar", layer)
        manifest = []
        for number, (name, settings) in enumerate(SETTINGS.items()):
            config = {"Env": ["PATH=/bin:/usr/bin:/usr/sbin"], "Cmd": IDLE, **settings}
            image = {"os": "linux", "architecture": ARCHITECTURE, "rootfs": rootfs, "config": config}
            add_file(archive, f"{number}.json", json.dumps(image).encode())
            manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
        add_file(archive, "manifest.json", json.dumps(manifest).encode())
    return path


def _layer(more):
    found = (file for path in more for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
    files = {*PROGRAMS, *(str(file) for file in found if not UNNEEDED.search(str(file)))}
    linked = [file for file in files if ".so" in file or os.access(file, os.X_OK)]
    # ldd fails for a script or a static program, and lists the rest all the same.
    libraries = re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", *linked], capture_output=True, text=True).stdout)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as layer:
        for path in sorted({*files, *libraries}):
            layer.add(path)
        layer.add("/usr/bin/busybox", "bin/busybox")
        for applet in set(subprocess.check_output(["/usr/bin/busybox", "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            layer.addfile(link)
        add_file(layer, "etc/passwd", b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
        add_file(layer, "etc/group", b"root:x:0:\nnogroup:x:65534:\n")
        for directory in ("tmp", "var/lib/nginx"):
            add_file(layer, f"{directory}/.keep", b"")
    return buffer.getvalue()


def add_file(archive, name, content):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
