from __future__ import annotations

from .migration import ActionModule

__all__ = ["ActionModule"]
