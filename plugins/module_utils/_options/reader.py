"""A module's options as Ansible hands them over. Only `_entry` reads them, and only once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .._values import Json, parse_duration


@dataclass(frozen=True)
class Options:
    given: Json

    def __getitem__(self, name: str) -> Any:
        """None too for an option that this module does not have."""
        return self.given.get(name)

    @property
    def prefix(self) -> str:
        return "nodepool_" if self["use_variables"] else ""

    def label(self, name: str) -> str:
        return self.prefix + name

    def required(self, name: str, meaning: str) -> str:
        if not (value := str(self[name] or "").strip()):
            raise InputError(f"{self.label(name)} is not set. Set it to {meaning}.")
        return value

    def duration(self, name: str) -> float:
        return parse_duration(self[name], self.label(name))

    def at_least(self, name: str, least: int) -> int:
        text = str(self[name]).strip()
        if not text.isdecimal() or len(text) > 9 or int(text) < least:
            raise InputError(f"{self.label(name)} is {text!r}. Set it to a whole number, {least} or more.")
        return int(text)
