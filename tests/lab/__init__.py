"""A real Kubernetes control plane to test against. It shares no code with the collection; see docs/lab.md."""

from lab.api import ApiError
from lab.cluster import Lab
from lab.waiting import wait_for

__all__ = ["ApiError", "Lab", "wait_for"]
