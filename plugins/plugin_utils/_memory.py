"""What a host's tasks pass on to each other within one playbook run."""

from __future__ import annotations

import json
from pathlib import Path

from ansible import constants

from ..module_utils._files import replace_file
from ..module_utils._secrets import sealed, unsealed
from ..module_utils._values import Json, digest, to_json

# They say what the work is. Credentials are read afresh.
_SETTLED = (
    *("revision", "pools", "pool", "nodes", "selector", "blue", "green"),
    *("green_spec", "size", "machine_type", "version", "soak", "allow"),
)


class RunFile:
    """Each task is a process of its own. Ansible makes this directory for one run, and removes it afterwards."""

    def __init__(self, *key: str) -> None:
        name = digest(key)
        self.path = Path(constants.DEFAULT_LOCAL_TMP) / f"nodepool-{name}.json"

    def read(self) -> Json:
        return dict(json.loads(self.path.read_text())) if self.path.exists() else {}

    def write(self, data: Json) -> None:
        replace_file(str(self.path), to_json(data).encode())


def settled(options: Json, sources: Json, host: str, is_first: bool) -> Json:
    """The options as the job's first task saw them, since a template may give another value each time.

    `sources` are their variables as they were written. One that has been set anew since is taken anew.
    """
    file, originals = RunFile("settings", host), dict[str, str]()
    known, now = {} if is_first else file.read(), sealed(options, originals)
    keys = {name: digest(name, to_json(sources[name])) for name in _SETTLED if name in options}
    if any(key not in known for key in keys.values()) or is_first:
        file.write({**{key: now[name] for name, key in keys.items()}, **known})
    return {**options, **unsealed({name: known[key] for name, key in keys.items() if key in known}, originals)}
