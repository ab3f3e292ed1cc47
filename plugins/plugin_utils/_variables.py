"""Turns a host's `nodepool_*` variables into a module's options. Private, as the underscore says."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.vars import load_extra_vars

from ..module_utils._declare import Spec
from ..module_utils._errors import InputError
from ..module_utils._files import parse_yaml
from ..module_utils._options.blanks import TARGETS
from ..module_utils._options.modules import ROLE_VARIABLES, SPECS, TASK_ONLY_OPTIONS
from ..module_utils._values import Json, blank_error, is_blank, one_line, parse_choice, suggestion
from ._slices import slice_error

PREFIX = "nodepool_"
SURVEY = "nodepool_survey_"
"""An answer, which the playbooks turn into its variable unless it is blank."""
UNSET = object()
"""What `default(omit)` comes to."""
_PART_OF_FLEET = re.compile(r"nodepool_fleet_\d+")
"""The artifact of a slice or a wave, which AWX hands to later jobs."""
_OMITTED = "__omit_place_holder__"


def templated(templar: Any, name: str, variables: Mapping[str, Any]) -> Any:
    """Inside a map, ansible-core drops what is omitted; before 2.19 it leaves a placeholder there."""
    try:
        return (
            _without_omitted(templar.template({name: variables[name]})).get(name, UNSET) if name in variables else UNSET
        )
    except AnsibleError as error:
        raise InputError(f"{name} cannot be worked out: {one_line(error.message)}. Correct it.") from None


def is_omitted(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_OMITTED)


def _without_omitted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_omitted(item) for key, item in value.items() if not is_omitted(item)}
    return [_without_omitted(item) for item in value if not is_omitted(item)] if isinstance(value, list) else value


def known_variables() -> set[str]:
    options = {option for spec in SPECS.values() for option in spec} - TASK_ONLY_OPTIONS
    return {PREFIX + name for name in options | ROLE_VARIABLES}


def refuse_unknown(names: Iterable[str]) -> None:
    known = known_variables()
    problems = []
    for name in (str(name).replace(SURVEY, PREFIX, 1) for name in names):
        # A slip in the prefix itself would otherwise pass unseen, and a default would apply.
        plain = name.lower().replace("-", "_").replace("node_pool_", PREFIX, 1).replace("nodepools_", PREFIX, 1)
        if name not in known and not _PART_OF_FLEET.fullmatch(name) and (name.startswith(PREFIX) or plain in known):
            nearest = suggestion(plain.removeprefix(PREFIX), (item.removeprefix(PREFIX) for item in known), cutoff=0)
            problems.append(
                f"{name} is not a variable of bluegreen.nodepool.{nearest.replace('mean ', f'mean {PREFIX}')}"
            )
    if problems:
        raise InputError(" ".join([*problems, "Correct or rename it; docs/variables.md lists them all."]))


def options_from_variables(spec: Spec, variables: Collection[str], template: Callable[[str], Any]) -> Json:
    refuse_unknown(variables)
    options = {}
    for option, settings in spec.items():
        if option in TASK_ONLY_OPTIONS or PREFIX + option not in variables:
            continue
        value = template(PREFIX + option)
        if value is UNSET:
            continue
        if option in TARGETS and is_blank(value):
            raise blank_error(PREFIX + option)
        if value is None or (isinstance(value, str) and not value.strip()):
            continue  # What a survey sends for a question left blank.
        if isinstance(value, str):
            structured = settings["type"] == "dict" or settings.get("elements") == "dict"
            if structured or (settings["type"] == "list" and value.lstrip().startswith("[")):
                value = next(iter(parse_yaml(value, f"text of {PREFIX}{option}")), None)
            elif settings["type"] != "raw":
                value = value.strip()
        options[option] = value
    return options


def refuse_shared_credential(
    options: Json, clusters: int, environment: Mapping[str, str], is_sliced: bool = False
) -> None:
    """The environment is the same for every host, and AWX puts a credential for one cluster there."""
    if clusters < 2 and not is_sliced:
        return
    shared = [f"K8S_AUTH_{name.upper()}" for name in ("host", "api_key") if not options.get(name)]
    if not any(map(options.get, ("host", "context", "kubeconfig", "kubeconfig_content"))):
        shared += ["K8S_AUTH_KUBECONFIG", "K8S_AUTH_CONTEXT"]
    if found := [name for name in shared if environment.get(name)]:
        remedy = "use a kubeconfig with several contexts, and give each host its nodepool_context."
        if is_sliced:
            raise slice_error(f"{found[0]} names one cluster for them all", f"Run it with one slice; or {remedy}")
        raise InputError(
            f"{found[0]} names one cluster, and would be used for all {clusters} hosts of this play. Limit the run to "
            f"one host; or {remedy}"
        )


def typed_variables(loader: Any) -> set[str]:
    """Those that this very run was given, with `-e` or in a survey."""
    given = load_extra_vars(loader).items()
    return {
        name.replace(SURVEY, PREFIX, 1) for name, value in given if not (name.startswith(SURVEY) and is_blank(value))
    }


def parse_choices(value: object, settings: Json, label: str) -> str | list[str]:
    """In any case, where Ansible would refuse OVH or Plan."""
    if settings["type"] != "list":
        return parse_choice(value, settings["choices"], label)
    items = value if isinstance(value, list) else str(value).split(",")
    return [parse_choice(item, settings["choices"], f"An entry of {label}") for item in items]
