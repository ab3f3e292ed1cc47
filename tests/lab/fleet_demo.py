"""`make demo PROVIDER=fleet`: three clusters of three providers, converged from one inventory."""

import contextlib
import sys

from lab import Lab
from lab.demo import WORKLOADS, heading, show_pools
from lab.manifests import deployment, service, statefulset
from lab.standins import stand_in

CLUSTERS = {"staging": "ovh", "shop": "gke", "rack": "kubeadm"}
POOL = "apps"
PLAYBOOK = "converge-pools.yml"


def seed(provider):
    provider.seed_pool(POOL, 2)
    provider.lab.apply(
        statefulset("redis", WORKLOADS["redis"], storage="lab", memory="256Mi"),
        deployment("web", WORKLOADS["web"]),
        service("web"),
    )


def converge(fleet):
    hosts = {name: provider.lab.variables() | {"large_machine": provider.large} for name, provider in fleet.items()}
    shared = {"nodepool_pools": [{"name": POOL, "machine_type": "{{ large_machine }}"}], "nodepool_soak": "1s"}
    env = {name: value for provider in fleet.values() for name, value in provider.environment().items()}
    inventory = {"clusters": {"hosts": hosts, "vars": shared}}
    return next(iter(fleet.values())).lab.start_playbook(PLAYBOOK, inventory=inventory, env=env).follow()


def faults(provider):
    lab, pools = provider.lab, list(provider.pools().values())
    if [(pool.machine_type, len(pool.nodes)) for pool in pools] != [(provider.large, 2)]:
        yield "it does not have just one pool of two large machines"
    yield from (f"{name} lacks pods" for name, pods in WORKLOADS.items() if lab.referee[name].serving != pods)
    yield from (f"{name} went dark" for name in lab.referee.dark())
    yield from (f"{name} was killed with its node" for name in lab.referee.killed)


def demonstrate(fleet):
    for name, provider in fleet.items():
        seed(provider)
        heading(f"Before: {name}, on {provider.provider}")
        show_pools(provider.lab, provider)

    heading(f"ansible-playbook {PLAYBOOK}")
    if converge(fleet).rc:
        sys.exit("The run failed.")

    for name, provider in fleet.items():
        heading(f"After: {name}")
        show_pools(provider.lab, provider)
        print(f"\n{provider.lab.referee.table()}")
    if found := [f"{name}: {fault}" for name, provider in fleet.items() for fault in faults(provider)]:
        sys.exit(f"\nFailed: {'; '.join(found)}.")
    print("\nEvery cluster is on large machines. No workload went dark, and no pod was killed with its node.")

    heading("The same command again")
    for provider in fleet.values():
        provider.lab.audit.mark()
    before = sum(provider.writes for provider in fleet.values())
    again = converge(fleet)
    writes = sum(len(provider.lab.audit.writes()) + provider.writes for provider in fleet.values()) - before
    print(f"changed={again.changed}, and {writes} writes reached an API server or a provider.")
    if again.rc or again.changed or writes:
        sys.exit("The second run should have succeeded without a change.")


def main():
    print(f"Starting {len(CLUSTERS)} control planes, with stand-ins for {', '.join(CLUSTERS.values())}", flush=True)
    with contextlib.ExitStack() as stack:
        labs = {name: stack.enter_context(Lab(start_seconds=1, stop_seconds=0.5)) for name in CLUSTERS}
        demonstrate({name: stack.enter_context(stand_in(CLUSTERS[name], lab)) for name, lab in labs.items()})
        for lab in labs.values():
            lab.raise_errors()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
