"""Ansible loads an action of its module's own name once, and one that meta/runtime.yml routes to for each host."""

from __future__ import annotations

from .migration import ActionModule

__all__ = ["ActionModule"]
