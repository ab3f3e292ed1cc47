"""Which cluster a run first reached through one set of connection settings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ._errors import MustStopError


@dataclass
class Pin:
    context: str = ""
    server: str = ""
    uid: str = ""
    """That of the namespace kube-system; empty for credentials that may not list namespaces."""
    authority: str = ""
    """A digest of the CA, which stands in for the uid."""
    planned: bool = False

    def check_server(self, server: str, origin: str) -> None:
        """Before any request, so that another server gets none."""
        self.server = self.server or server
        if server != self.server:
            raise _moved(f"{origin} now leads to {server}, not {self.server}")

    def check_cluster(self, uid: str, authority: str, origin: str) -> None:
        # By the uid where there is one, since a cluster may rotate its CA.
        if uid != self.uid if uid and self.uid else self.authority not in ("", authority):
            raise _moved(f"another cluster now answers at {self.server}, through {origin}")
        self.uid, self.authority = self.uid or uid, authority

    def follow(self, earlier: Iterable[Pin], origin: str) -> None:
        """Settings that a lookup gives can change between a plan and its work, and must still lead to its cluster."""
        planned = [pin for pin in earlier if pin.planned and pin.authority]
        if same := next((pin for pin in reversed(planned) if pin.server == self.server), None):
            self.uid, self.authority = same.uid, same.authority
        elif planned:
            raise _moved(f"{origin} now leads to {self.server}, and the plan was for {planned[-1].server}")


def _moved(how: str) -> MustStopError:
    return MustStopError(
        f"This is not the cluster that the run began on: {how}. Nothing was written to it. Put the connection settings "
        "back, then run the same command to continue, or hold_pool to leave the first cluster safe."
    )
