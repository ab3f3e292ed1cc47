"""The pause between a fleet's waves, on a cluster whose work is done."""

from __future__ import annotations

import time
from contextlib import closing

from .._errors import NodePoolError
from .._health.baseline import Baseline
from .._health.monitor import HealthRules, Monitor
from .._session import Session
from .._state.ledger import Ledger, Watch
from .exclusive import exclusive
from .health import await_health


def bake(session: Session, gates: HealthRules, seconds: float) -> None:
    _note(session, baking=True)
    now = time.time()
    with closing(Monitor(session.cluster, gates, Baseline(now), now, Watch({}))) as monitor:
        try:
            await_health(session, lambda snapshot: monitor.check(snapshot, ()), now + seconds)
        except NodePoolError as error:
            raise NodePoolError(f"{error}\nNo later wave starts until this cluster has baked in full.") from None
    _note(session, baking=False)


def _note(session: Session, baking: bool) -> None:
    with exclusive(session):
        ledger = Ledger(session.kube, session.settings.namespace)
        ledger.baking = baking
        ledger.save()
