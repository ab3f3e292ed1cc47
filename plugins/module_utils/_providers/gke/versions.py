"""GKE's versions, such as 1.34.3-gke.1200, and the aliases for them."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..._errors import InputError


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]+", version))


def satisfies(version: str, asked: str) -> bool:
    """Whether `version` is `asked`, or a release of it such as 1.34.3-gke.1200 is of 1.34."""
    return numbers(version)[: len(numbers(asked))] == numbers(asked)


def resolved(asked: str, current: str | None, control_plane: str, offered: Callable[[], list[str]]) -> str:
    """The one version to use. `current` stays if it is what was asked for."""
    if asked == "-":
        return control_plane
    if asked != "latest" and not re.fullmatch(r"1\.[0-9]{1,4}(\.[0-9]{1,4}(-gke\.[0-9]{1,12})?)?", asked):
        raise InputError(
            f'{asked!r} is not a GKE version. Write "1.34", "1.34.3", "1.34.3-gke.1200", "latest", or "-" for the '
            "control plane's."
        )
    if asked != "latest" and current and satisfies(current, asked):
        return current
    if "-gke." in asked:
        return asked
    candidates = [version for version in (control_plane, *offered()) if satisfies(version, asked)]
    allowed = [version for version in candidates if numbers(version) <= numbers(control_plane)]
    if not candidates:
        raise InputError(
            f"GKE offers no node version {asked} here; the control plane has {control_plane}. Choose one from "
            "`gcloud container get-server-config`, and quote it, since YAML reads 1.30 as 1.3."
        )
    # One that is too new is the review's to report, along with everything else.
    return max(allowed, key=numbers) if allowed else min(candidates, key=numbers)
