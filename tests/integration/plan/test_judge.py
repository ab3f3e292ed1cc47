"""A sample of `make judge`: one cluster for each fault, and as many with none."""

import contextlib

from judge.clusters import FAULTS, make_case
from judge.court import Court, control_plane
from judge.score import names_the_right_rule
from judge.trial import try_case


def test_the_scheduler_agrees_with_the_plan():
    seeds = [seed for seed in range(3 * len(FAULTS)) if seed % 3 != 2]
    with control_plane(thrifty=True) as plane, contextlib.closing(Court(plane)) as court:
        trials = [try_case(court, make_case(seed)) for seed in seeds]

    faulty = [trial for trial in trials if trial.case.fault]
    assert len({trial.case.fault for trial in faulty}) == len(FAULTS)
    assert [trial for trial in faulty if not names_the_right_rule(trial)] == []
    assert [trial for trial in trials if trial.blockers and not trial.pending] == []
    assert [
        trial for trial in trials if any(trial.fits[app] == "fits" for app in trial.pending.keys() - trial.lacked_room)
    ] == []
