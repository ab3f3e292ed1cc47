"""`make bench`: races the product against its peers, and fails if a target is missed."""

import argparse
import sys

from lab import Lab
from lab.runs import ROOT

from bench import clusters, racers
from bench.chart import chart
from bench.race import cost, race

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


def table(lab, title, cluster, names, tries):
    """Print each run, and return each racer's fastest."""
    print(f"\n{title}\n{ROW.format('', 'seconds', 'workloads dark', 'dark seconds', 'pod starts', 'requests')}")
    best = {}
    for name in names:
        for _ in range(tries if name == AT_ONCE else 1):
            result = race(lab, cluster, RACERS[name])
            figures = (
                f"{result.seconds:.1f}",
                result.dark,
                f"{result.dark_seconds:.0f}",
                result.starts,
                result.requests,
            )
            print(ROW.format(name, *figures), flush=True)
            best[name] = min(best.get(name, result), result, key=lambda item: item.seconds)
    return best


def targets(best):
    """Yield (what, figure, limit)."""
    for name, requests in ((OURS, 3), (PLAYBOOK, 4)):
        result = best[name]
        yield f"{name}: workloads dark", result.dark, 0
        yield f"{name}: starts a pod", result.starts / result.pods, 1
        yield f"{name}: Deployments edited", result.edited, 0
        yield f"{name}: requests a pod", result.requests / result.pods, requests
    for name, peer, limit in ((OURS, AT_ONCE, 0.65), (OURS, LOOP, 0.25), (PLAYBOOK, AT_ONCE, 1.0)):
        if peer in best:
            yield f"{name}: time against {peer}", best[name].seconds / best[peer].seconds, limit


def scale_targets(lab):
    (small, _), (large, memory) = cost(lab, clusters.mixed()), cost(lab, clusters.mixed(10))
    print(f"\nnode_drain with Ansible: {small:.1f} CPU seconds for 200 pods, and {large:.1f} for 2,000")
    yield "growth of CPU time at ten times the size", large / small, 12
    yield "MB at ten times the size", memory, 300


def main():
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("part", nargs="?", default="all", choices=["all", "ours", "peers", "demo", "scale"])
    part = parser.parse_args().part
    judged = []
    if part in ("all", "peers", "demo"):
        racers.install_k8s_drain()
    with Lab() as lab:
        if part in ("all", "ours", "peers"):
            names = [OURS, PLAYBOOK] if part == "ours" else RACERS
            best = table(lab, "20 nodes, 200 pods, 70 workloads", clusters.mixed(), names, 3)
            judged += targets(best)
            (ROOT / "build").mkdir(exist_ok=True)
            (ROOT / "build/drain.svg").write_text(
                chart({name: best[name] for name in (OURS, AT_ONCE, LOOP) if name in best})
            )
        if part in ("all", "demo"):
            table(lab, "The demo's cluster: 3 nodes, 6 Redis pods, 3 web pods", clusters.demo(), RACERS, 1)
        if part in ("all", "scale"):
            judged += scale_targets(lab)
    print()
    for what, figure, limit in judged:
        print(f"{'met   ' if figure <= limit else 'MISSED'} {what}: {figure:.2f}, at most {limit}")
    sys.exit(any(figure > limit for _, figure, limit in judged))


if __name__ == "__main__":
    main()
