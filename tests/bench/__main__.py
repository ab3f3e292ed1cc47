"""`make bench`: races the product against its peers, and fails if a target is missed."""

import argparse
import sys

from lab import Lab
from lab.runs import ROOT

from bench import clusters, racers
from bench.chart import chart
from bench.race import check_overhead, cost, race

OURS, PLAYBOOK, AT_ONCE, LOOP = (
    "node_drain",
    "migrate_pool, no soak",
    "kubectl, all nodes at once",
    "kubectl, node by node",
)
RACERS = {
    OURS: racers.node_drain,
    PLAYBOOK: racers.migrate_pool,
    AT_ONCE: racers.kubectl_at_once,
    LOOP: racers.kubectl_loop,
    "k8s_drain with retries": racers.k8s_drain,
}
ROW = "{:<28} {:>8} {:>15} {:>13} {:>11} {:>9}"
THRICE = (OURS, PLAYBOOK, AT_ONCE)


def table(lab, title, cluster, names):
    """Print each run, and return each racer's median."""
    print(f"\n{title}\n{ROW.format('', 'seconds', 'workloads dark', 'dark seconds', 'pod starts', 'requests')}")
    runs = {}
    for name in names:
        result = race(lab, cluster, RACERS[name])
        runs.setdefault(name, []).append(result)
        figures = (f"{result.seconds:.1f}", result.dark, f"{result.dark_seconds:.0f}", result.starts, result.requests)
        print(ROW.format(name, *figures), flush=True)
        assert name not in (OURS, PLAYBOOK) or not result.dark, f"{name} let a workload go dark"
    return {name: sorted(own, key=lambda item: item.seconds)[len(own) // 2] for name, own in runs.items()}


def race_targets(lab, others=()):
    """Yield (what, figure, limit)."""
    cluster = clusters.mixed()
    middle = table(lab, "20 nodes, 200 pods, 70 workloads", cluster, [*THRICE * 3, *others])
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/drain.svg").write_text(
        chart({name: middle[name] for name in (OURS, AT_ONCE, LOOP) if name in middle})
    )
    for name, requests in ((OURS, 3), (PLAYBOOK, 4)):
        result = middle[name]
        yield f"{name}: starts a pod", result.starts / result.pods, 1
        yield f"{name}: Deployments edited", result.edited, 0
        yield f"{name}: requests a pod", result.requests / result.pods, requests
    for name, peer, limit in ((OURS, AT_ONCE, 0.65), (OURS, LOOP, 0.25), (PLAYBOOK, AT_ONCE, 0.65)):
        if peer in middle:
            yield f"{name}: time against {peer}", middle[name].seconds / middle[peer].seconds, limit
    path = clusters.critical_path(cluster)
    yield f"{OURS}: time against the critical path of {path} s", middle[OURS].seconds / path, 1.3
    yield "error of the plan's estimate", abs(middle[PLAYBOOK].estimate - 1), 0.3


def peer_targets(lab):
    racers.install_k8s_drain()
    return race_targets(lab, [name for name in RACERS if name not in THRICE])


def demo_race(lab):
    racers.install_k8s_drain()
    table(lab, "The demo's cluster: 3 nodes, 6 Redis pods, 3 web pods", clusters.demo(), RACERS)
    return ()


def realistic_race(lab):
    title = "10 nodes, 72 pods, 20 workloads with Services, volumes and starts of 2 to 60 s"
    results = table(lab, title, clusters.realistic(), (PLAYBOOK, AT_ONCE, LOOP))
    yield "error of the plan's estimate, with Services and volumes", abs(results[PLAYBOOK].estimate - 1), 0.3


def check_targets(lab):
    plan, empty = check_overhead(lab, clusters.demo())
    print(f"\n--check of the demo's cluster: {plan:.2f} s, and {empty:.2f} s for an empty playbook")
    yield "seconds that --check adds to an empty playbook", plan - empty, 1.5


def scale_targets(lab):
    (small, _), (large, memory) = cost(lab, clusters.mixed()), cost(lab, clusters.mixed(10))
    print(f"\nnode_drain with Ansible: {small:.1f} CPU seconds for 200 pods, and {large:.1f} for 2,000")
    yield "growth of CPU time at ten times the size", large / small, 8.3
    yield "MB at ten times the size", memory, 286


PARTS = {
    "peers": peer_targets,
    "demo": demo_race,
    "realistic": realistic_race,
    "check": check_targets,
    "scale": scale_targets,
}


def main():
    choices = {"all": PARTS.values(), "ours": [race_targets]} | {name: [part] for name, part in PARTS.items()}
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("parts", nargs="+", choices=choices)
    parts = [part for name in parser.parse_args().parts for part in choices[name]]
    with Lab() as lab:
        judged = [target for part in parts for target in part(lab)]
    print()
    for what, figure, limit in judged:
        print(f"{'met   ' if figure <= limit else 'MISSED'} {what}: {figure:.2f}, at most {limit}")
    sys.exit(any(figure > limit for _, figure, limit in judged))


if __name__ == "__main__":
    main()
