"""Keeps, between the tasks of one playbook run, which clusters a host's modules have reached."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from ansible import constants

from ..module_utils._files import replace_file
from ..module_utils._values import Json


class PinFile:
    """Each task is a process of its own. Ansible makes this directory for one run, and removes it afterwards."""

    def __init__(self, host: str, machine: str) -> None:
        name = hashlib.sha256(json.dumps([host, machine]).encode()).hexdigest()
        self._path = Path(constants.DEFAULT_LOCAL_TMP) / f"nodepool-pins-{name}.json"

    def read(self) -> Json:
        return dict(json.loads(self._path.read_text())) if self._path.exists() else {}

    def write(self, pins: Json) -> None:
        replace_file(str(self._path), json.dumps(pins).encode())
