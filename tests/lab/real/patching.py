"""Gives a real node packages of its own for the real apt, and a `shutdown` that restarts only its kubelet."""

import hashlib

SOURCES = "deb [trusted=yes] file:/var/repository ./\n"
# A node shares the machine's kernel, so its reboot is a new boot ID and a new kubelet.
SHUTDOWN = """#!/bin/sh
cat /proc/sys/kernel/random/uuid > /run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
/usr/local/sbin/systemctl restart kubelet
"""
DIRECTORIES = ["/var/lib/dpkg/updates", "/var/lib/dpkg/info", "/var/lib/apt/lists/partial", "/var/log/apt"]
DIRECTORIES += ["/var/cache/apt/archives/partial", "/var/repository", "/etc/apt/apt.conf.d", "/etc/dpkg"]


class PatchableHost:
    """Each package is installed at version 1, and its repository has 2. They hold nothing outside the node's /var."""

    def __init__(self, host, packages, held=()):
        self.host = host
        host.run("rm", "-rf", "/etc/apt", "/etc/dpkg")  # The node's own /etc, where the machine's sources show.
        host.run("mkdir", "-p", *DIRECTORIES)
        host.write("/var/lib/dpkg/status", "")
        host.write("/etc/apt/sources.list", SOURCES)
        host.write("/etc/apt/apt.conf.d/lab", 'APT::Sandbox::User "root";\n')
        host.run("dpkg", "--install", *(self._build(name, 1)[0] for name in packages))
        host.write("/var/repository/Packages", "\n".join(self._build(name, 2)[1] for name in packages))
        host.run("apt-mark", "hold", *held)
        host.write("/usr/local/sbin/shutdown", SHUTDOWN, 0o755)
        # Ansible would prefer the machine's own.
        host.run("sh", "-ec", "[ ! -e /sbin/shutdown ] || mount --bind /usr/local/sbin/shutdown /sbin/shutdown")

    def versions(self):
        return dict(line.split() for line in self.host.run("dpkg-query", "--show").splitlines())

    def _build(self, name, version):
        """Return the package's path, and its entry in the index."""
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: lab\nDescription: {name}\n"
        tree, file = f"/var/tmp/{name}-{version}", f"{name}_{version}_all.deb"
        self.host.write(f"{tree}/DEBIAN/control", control)
        self.host.write(f"{tree}/var/lib/{name}.version", str(version))
        self.host.run("dpkg-deb", "--build", tree, f"/var/repository/{file}")
        data = self.host.path(f"/var/repository/{file}").read_bytes()
        entry = f"{control}Filename: ./{file}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
        return f"/var/repository/{file}", entry
