"""A few of the cuts of `make chaos`, on every stand-in, and one of its network mixes."""

import pytest
from chaos.cuts import Cut, Write
from chaos.trial import trial
from lab.standins import STAND_INS

DETACHED = Cut("after", Write("pod of web: detach", 1))
SAMPLES = {
    "migration": [DETACHED, Cut("before", Write("record: finished begins", 1))],
    "rollback": [Cut("after", Write("pod of db: eviction", 1)), Cut("before", Write("record: rolled_back begins", 1))],
}


def cases():
    for provider in STAND_INS:
        if provider not in ("ovh", "eks"):  # boto3 makes each task slow to start.
            yield pytest.param(provider, "migration", [DETACHED], id=f"{provider}-one-cut")
        for course, cuts in SAMPLES.items():
            marks = () if provider == "ovh" else pytest.mark.slow
            yield pytest.param(provider, course, cuts, id=f"{provider}-{course}", marks=marks)


@pytest.mark.parametrize(("provider", "course", "cuts"), list(cases()))
def test_a_killed_run_continues(shared_lab, provider, course, cuts):
    with trial(shared_lab, provider, course) as attempt:
        assert attempt.run_with_cuts(cuts).made == cuts
        attempt.check()


def test_a_migration_rides_out_a_mix_of_network_faults(shared_lab):
    with trial(shared_lab, "ovh", "migration") as attempt:
        faults = attempt.run_in_weather(seed=0)
        attempt.check()
        assert faults["reply lost"] and faults.total() >= 10, faults
