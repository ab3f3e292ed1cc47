"""Turns a pool's autoscaling off for a drain, and back on."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube.objects import Node
from .._providers.base import Done, Step
from .._session import Session
from .._values import Json
from .steps import carry_out


def pause_autoscaling(session: Session, name: str) -> None:
    """Call once what it was is stored."""
    _set_scaling(session, name, None)


def resume_autoscaling(session: Session, name: str, scaling: Json | None) -> None:
    if scaling:
        _set_scaling(session, name, scaling)


def _set_scaling(session: Session, name: str, scaling: Json | None) -> None:
    def step(nodes: Sequence[Node]) -> Step:
        pool = session.provider.pools(nodes).get(name)
        return session.provider.set_scaling(pool, scaling) if pool and not pool.deleting else Done()

    carry_out(step, session.cluster, session.deadline())
