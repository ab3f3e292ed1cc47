"""A few of the seeds of `make harm`."""

import pytest
from harm.cases import make_case
from harm.trial import try_case

# Seed: its job, a trait that it has, and how it must end.
SAMPLE = {
    1: ("migrate", "host-data", "refused"),
    4: ("migrate", "pool-pin", "refused"),
    10: ("drain-delete", "skip", "finished with consents"),
    13: ("shrink", "local-volume", None),  # it may choose a node that has no volume
    19: ("drain-resize", "socket", "finished"),
}


@pytest.mark.parametrize("seed", SAMPLE)
def test_nothing_is_harmed(shared_lab, seed):
    case, (job, trait, end) = make_case(seed), SAMPLE[seed]
    assert case.job == job and any(trait in app.traits for app in case.everything), f"the seed is now {case}"

    verdict = try_case(shared_lab, case)

    assert verdict.faults == [], f"{case}\n{verdict.output[-6000:]}"
    assert end in (None, verdict.summary), f"{case}\n{verdict.output[-6000:]}"
