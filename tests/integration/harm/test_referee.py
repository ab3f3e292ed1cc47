"""The referee of `make harm` sees each kind of harm, when machines are simply destroyed."""

import pytest
from harm import shapes
from harm.cases import App
from harm.referee import Referee

RISKY = [
    App("app1", "StatefulSet", 2, ["skip"], service="app1"),
    App("app2", "DaemonSet", traits=["pool-pin"], service="app2"),
    App("app3", "CronJob", traits=["pool-pin"]),
    App("app4", "StatefulSet", 0, ["local-volume"]),
    App("app5", "Deployment", 1, ["host-data"]),
]
HARMLESS = [
    App("app6", "DaemonSet", traits=["agent-state", "socket"], service="app6"),
    App("app7", "Job", traits=["finished", "logs", "read-only"]),
    App("app8", "CronJob", traits=["shared-label"]),
    App("app9", "StaticPod"),
]


@pytest.fixture
def referee(lab):
    with Referee(lab) as referee:
        yield referee


def test_it_finds_each_harm_and_a_consent_covers_only_its_own(lab, referee):
    blue = lab.machines.add_pool("blue", 2, shapes.SHARED_LABEL)
    lab.machines.add_pool("green", 1, shapes.SHARED_LABEL)
    referee.expect(shapes.start(lab, RISKY + HARMLESS, shapes.Site(blue, {"pool": "blue"}, "pool=green")))
    assert referee.harms([], succeeded=True) == []
    # Nothing may come back on green before both of app1's pods have gone.
    lab.api.patch("nodes", "green-1", {"spec": {"unschedulable": True}})
    for node in blue:
        lab.machines.remove(node)
    lab.api.patch("nodes", "green-1", {"spec": {"unschedulable": False}})

    def harms(*consents):
        return {(harm.kind, min(harm.names)) for harm in referee.harms(consents, succeeded=True)}

    data = {("data", "app4"), ("data", "app5")}
    rest = {("dark", "app1"), ("killed", "app1"), ("dark", "app2"), ("stranded", "app3"), ("killed", "app5")}
    assert harms() == data | rest | {("stranded", "app4")}
    assert harms("left_behind") == data
    assert harms("local_data:default/app4", "left_behind:other/*", "downtime:default/app3") == rest | {("data", "app5")}
    assert harms("left_behind:default/app*", "local_data") == set()
