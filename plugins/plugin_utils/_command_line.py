"""The running playbook's own arguments, for the commands that a message suggests. Private, as the underscore says."""

from __future__ import annotations

import re

from ansible import constants, context

_PLAIN_VARIABLES = frozenset(
    (
        *("hosts", "provider", "kubeconfig", "context", "namespace", "manage_pools", "machine_type", "size", "version"),
        *("allow", "soak", "timeout", "on_failure"),
    )
)


def command_arguments() -> tuple[list[str], bool]:
    """Of a literal `-e`, only what can hold no secret. Also says whether that is all."""
    inventories = [
        source for source in context.CLIARGS.get("inventory") or () if source not in constants.DEFAULT_HOST_LIST
    ]
    words, whole = [word for source in inventories for word in ("-i", str(source))], True
    for source in context.CLIARGS.get("extra_vars") or ():
        if source.startswith("@"):
            words += ["-e", str(source)]
            continue
        for pair in source.split():
            name, _, value = pair.removeprefix("nodepool_").partition("=")
            if name in _PLAIN_VARIABLES and re.fullmatch(r"[\w.,:/*~@+-]+", value) and not {*"{'\""} & {*source}:
                words += ["-e", pair]
            elif name not in ("blue", "green", "stop_after"):
                whole = False
    return words, whole
