"""What a job knows when AWX has sliced it. Private, as the underscore says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._errors import InputError


def is_slice(variables: Mapping[str, Any]) -> bool:
    """AWX tells a slice neither its number nor the others' hosts. But its workflow has its template's name."""
    template = variables.get("awx_job_template_name")
    return bool(template) and template == variables.get("awx_workflow_job_name")


def slice_error(cause: str, remedy: str = "Run it with one slice.") -> InputError:
    return InputError(
        f"This job is one of AWX's slices, and {cause}. {remedy} "
        "If it is not sliced, rename the workflow that has its template's name."
    )


def refuse_logins(variables: Mapping[str, Any]) -> None:
    if is_slice(variables):
        raise slice_error("the machines that it would log in to may be in another, with their variables")
