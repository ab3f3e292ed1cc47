"""`make demo` and `make lab`."""

import argparse
import signal
import sys

import yaml

from lab import Lab, charts
from lab.manifests import deployment, service, statefulset
from lab.runs import HOST
from lab.standins import EVERY_STAND_IN, stand_in

WORKLOADS = {"redis": 6, "web": 3}
DEMO_OPTIONS = {"gke": {"regional": True}}


def heading(text):
    print(f"\n=== {text}\n", flush=True)


def probed(port):
    return {"readinessProbe": {"tcpSocket": {"port": port}}}


def seed(lab, provider):
    """Build the cluster, and return the variables that migrate it."""
    variables = provider.migration()
    provider.seed_pool(variables["nodepool_blue"], 3)
    lab.apply(
        statefulset("redis", WORKLOADS["redis"], storage=provider.demo_storage, memory="512Mi", container=probed(6379)),
        deployment("web", WORKLOADS["web"], container=probed(8080)),
        service("web"),
    )
    variables |= provider.demo_twist()
    lab.referee.begin()
    return variables


def show_pools(lab, provider):
    for pool in provider.pools().values():
        print(f"pool {pool.name}: {len(pool.nodes)} x {pool.machine_type}")
        for node in pool.nodes:
            pods = lab.api.list("pods", fields=f"spec.nodeName={node}")
            print(f"  {node}: {' '.join(pod['metadata']['name'] for pod in pods)}")


def faults(lab, provider, variables):
    """Yield each way in which the migration fell short."""
    pools = provider.pools()
    if variables["nodepool_blue"] in pools:
        yield "blue is still there"
    green = pools.get(variables["nodepool_green"])
    for name, replicas in WORKLOADS.items():
        if lab.referee[name].serving != replicas or not lab.nodes_of(name) <= set(green.nodes if green else ()):
            yield f"{name} does not have its {replicas} pods serving on green"
    yield from (f"{name} went dark" for name in lab.referee.dark() if name not in provider.demo_gaps)
    yield from (f"{name} was killed with its node" for name in lab.referee.killed)


def demonstrate(lab, provider, variables):
    heading("Before")
    show_pools(lab, provider)

    heading("ansible-playbook migrate-pool.yml")
    if lab.start_playbook("migrate-pool.yml", variables).follow().rc:
        sys.exit("The migration failed.")

    if not provider.is_writable:
        run_again(lab, provider, variables)
        heading("The pools' owner removes blue, and drains nothing")
        provider.remove_pool(variables["nodepool_blue"])

    heading("After")
    show_pools(lab, provider)
    heading("The referee, who watched the pods")
    print(lab.referee.table())
    if found := list(faults(lab, provider, variables)):
        sys.exit(f"\nFailed: {'; '.join(found)}.")
    print("\nBlue is gone and every pod is on green. None of your workloads went dark, and no pod was killed.")
    if provider.demo_gaps:
        print(f"The cloud's own add-ons with one pod restarted as planned: {', '.join(provider.demo_gaps)}.")

    run_again(lab, provider, variables)


def run_again(lab, provider, variables):
    heading("The same command again")
    lab.audit.mark()
    provider_writes = provider.writes
    again = lab.start_playbook("migrate-pool.yml", variables).follow()
    writes = len(lab.audit.writes()) + provider.writes - provider_writes
    print(f"changed={again.changed}, and {writes} writes reached the API server or the provider.")
    if again.rc or again.changed or writes:
        sys.exit("The second run should have succeeded without a change.")


def demonstrate_charts(lab, provider, directory):
    variables = charts.seed(lab, provider, directory)
    heading("ansible-playbook migrate-pool.yml --check")
    plan = next(
        item["plan"]
        for item in lab.start_playbook("migrate-pool.yml", variables, "--check").follow().results
        if "plan" in item
    )
    heading("The same without --check, and with the line pasted")
    if lab.start_playbook("migrate-pool.yml", variables | {"nodepool_allow": plan["allow"]}).follow().rc:
        sys.exit("The migration failed.")
    print(lab.referee.table())
    if found := list(charts.faults(lab, plan)):
        sys.exit(f"\nFailed: {'; '.join(found)}.")
    print("\nBlue is gone. Only the workloads that the plan named went dark, and no pod was killed with its node.")


def stay(lab, provider, variables):
    inventory = lab.directory / "inventory.yml"
    inventory.write_text(yaml.safe_dump({"clusters": {"hosts": {HOST: lab.variables() | variables}}}))
    settings = {"KUBECONFIG": lab.write_kubeconfig("peer"), "NO_GCE_CHECK": "true", **lab.environment()}
    exports = [f"export {name}='{value}'\n" for name, value in settings.items()]
    script = lab.directory / "env.sh"
    script.write_text("".join(exports) + f"export PATH='{sys.prefix}/bin:{lab.bin}':\"$PATH\"\n")
    heading("The lab is up")
    show_pools(lab, provider)
    print("\nIn another terminal, from this directory:\n")
    print(f"  . {script}\n  kubectl get nodes,pods -o wide\n  ansible-playbook -i {inventory} migrate-pool.yml")
    print("\nCtrl-C stops the lab and prints the referee's table.", flush=True)
    try:
        signal.pause()
    except KeyboardInterrupt:
        print(f"\n{lab.referee.table()}")


def main():
    parser = argparse.ArgumentParser(prog="make demo")
    parser.add_argument("provider", metavar="PROVIDER", choices=sorted(EVERY_STAND_IN))
    parser.add_argument("--stay", action="store_true", help="leave the cluster up instead of migrating it")
    parser.add_argument("--charts", metavar="DIRECTORY", help="migrate the manifests in it instead")
    options = parser.parse_args()
    print(f"Starting a Kubernetes control plane with simulated nodes and the {options.provider} stand-in", flush=True)
    settings = DEMO_OPTIONS.get(options.provider, {})
    with Lab(start_seconds=1, stop_seconds=0.5) as lab, stand_in(options.provider, lab, **settings) as provider:
        if options.charts:
            demonstrate_charts(lab, provider, options.charts)
        else:
            (stay if options.stay else demonstrate)(lab, provider, seed(lab, provider))
        lab.raise_errors()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
