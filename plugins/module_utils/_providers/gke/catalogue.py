"""What Compute Engine offers the project. A plan does without whatever it may not read."""

from __future__ import annotations

from ..._kube.client import segment
from ..._values import Json
from ..base import Pool
from .api import GoogleApi, GoogleError
from .machines import MachineType


class Catalogue:
    def __init__(self, api: GoogleApi) -> None:
        self._api = api
        self._answers: dict[str, Json | None] = {}

    def machine_type(self, pool: Pool) -> MachineType | None:
        found = (self._machine_type(pool, zone) for zone in pool.spec["locations"])
        return next((MachineType.parse(raw) for raw in found if raw), None)

    def zones_without(self, pool: Pool) -> list[str]:
        """Those of its zones that are known to lack its machine type."""
        return [zone for zone in pool.spec["locations"] if self._machine_type(pool, zone) == {}]

    def unused_quota(self, pool: Pool) -> dict[str, float]:
        region = pool.spec["locations"][0].rpartition("-")[0]
        quotas = (self._find("show quotas", f"regions/{segment(region)}") or {}).get("quotas", ())
        return {item["metric"]: item["limit"] - item["usage"] for item in quotas if item["limit"] >= 0}

    def _machine_type(self, pool: Pool, zone: str) -> Json | None:
        return self._find(
            "show a machine type", f"zones/{segment(zone)}/machineTypes/{segment(pool.machine_type or '')}"
        )

    def _find(self, action: str, path: str) -> Json | None:
        """Empty if there is no such thing; None if that cannot be told."""
        if path not in self._answers:
            try:
                self._answers[path] = self._api.compute_get(action, f"projects/{self._api.project}/{path}")
            except GoogleError as error:
                self._answers[path] = {} if error.status in (400, 404) else None
        return self._answers[path]
