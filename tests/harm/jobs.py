"""The jobs that remove machines. Each is a generator: it yields its commands, and lets apps arrive between them."""

from dataclasses import dataclass

from lab.standins import stand_in

from harm.shapes import SHARED_LABEL

BLUE, GREEN = "small", "large"


@dataclass
class Command:
    work: str | list  # a playbook, or tasks
    variables: dict


def provider_for(lab, case):
    if case.job == "hand-over":
        provider = stand_in("gdc", lab, spares=0)
        provider.node_seconds = provider.reset_seconds = 0.01
        return provider
    return stand_in("ovh", lab, node_seconds=0.01, rest=case.job in ("shrink", "drain-resize"))


def _in_two_runs(trial, playbook, variables):
    if trial.case.pause:
        yield Command(playbook, variables | {"nodepool_stop_after": trial.case.pause})
        trial.arrive(trial.case.late, BLUE)
    yield Command(playbook, variables)


def _names(trial):
    return {"nodepool_blue": BLUE, "nodepool_green": GREEN, "nodepool_machine_type": trial.provider.large}


def migrate(trial):
    yield from _in_two_runs(trial, "migrate-pool.yml", _names(trial))


def converge(trial):
    pools = [{"name": BLUE, "machine_type": trial.provider.large}]
    yield from _in_two_runs(trial, "converge-pools.yml", {"nodepool_pools": pools})


def rollback(trial):
    yield Command("migrate-pool.yml", _names(trial) | {"nodepool_stop_after": "soak"})
    trial.arrive(trial.case.late, GREEN)
    yield Command("rollback-pool.yml", _names(trial))


def shrink(trial):
    yield Command("scale-pool.yml", {"nodepool_pool": BLUE, "nodepool_size": 1})


def hand_over(trial):
    names = {"nodepool_blue": BLUE, "nodepool_green": GREEN}
    yield Command("migrate-pool.yml", names | {"nodepool_green_spec": {"hand_over": 1}})


def _drain_then(trial, nodes, removal):
    drain = {"bluegreen.nodepool.node_drain": {"use_variables": True, "nodes": nodes}}
    if trial.case.late:
        yield Command([drain], {})
        trial.arrive(trial.case.late, BLUE, nodes)
        yield Command([removal], {})
    else:
        yield Command([drain, removal], {})


def drain_delete(trial):
    provider = trial.provider
    provider.seed_pool(GREEN, 1, provider.large, labels=SHARED_LABEL)
    trial.lab.wait_serving(*(item for item in trial.workloads if item["kind"] == "DaemonSet"))
    yield from _drain_then(trial, trial.nodes_of(BLUE), provider.pool_task(BLUE, state="absent"))


def drain_resize(trial):
    yield from _drain_then(trial, trial.nodes_of(BLUE)[:-1], trial.provider.pool_task(BLUE, 1))


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (migrate, converge, rollback, shrink, hand_over, drain_delete, drain_resize)
}
