"""How the cost of `fleet_status` grows with the inventory. Every host reads the same small lab."""

import re
import resource
import sys
import time

from lab import Lab
from lab.manifests import deployment, statefulset
from lab.standins import stand_in

FEW, MANY = 10, 100
MOST_GROWTH = 12
MOST_CPU_SECONDS_EACH = 0.5


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(lab, clusters):
    inventory = {"clusters": {"hosts": {f"cluster-{number}": lab.variables() for number in range(clusters)}}}
    lab.audit.mark()
    started, cpu_before = time.monotonic(), cpu_seconds()
    run = lab.playbook("fleet-status.yml", inventory=inventory, timeout=3600).succeeded()
    seconds, cpu = time.monotonic() - started, cpu_seconds() - cpu_before
    if not re.search(rf"^{clusters} clusters?: 0 to look at, 0 unreadable", run.output, re.MULTILINE):
        sys.exit(f"Not every cluster was read: {run}")
    return seconds, cpu, len(lab.audit.requests(user="product"))


def main():
    with Lab() as lab, stand_in("ovh", lab) as ovh:
        ovh.seed_pool("web", 3)
        lab.apply(deployment("web", 3), statefulset("db", 3))
        measure(lab, 1)  # Fills the file cache.
        few, many = measure(lab, FEW), measure(lab, MANY)
    growth = [large / small for small, large in zip(few, many, strict=True)]
    print(f"{'clusters':<10}{'seconds':>10}{'CPU seconds':>14}{'requests':>10}")
    for label, (seconds, cpu, requests) in ((FEW, few), (MANY, many), ("growth", growth)):
        print(f"{label:<10}{seconds:>10.1f}{cpu:>14.1f}{requests:>10.0f}")
    if max(growth[1:]) > MOST_GROWTH:
        sys.exit(f"Missed: CPU time and requests may grow at most {MOST_GROWTH}-fold.")
    if many[1] / MANY > MOST_CPU_SECONDS_EACH:
        sys.exit(f"Missed: a cluster may take at most {MOST_CPU_SECONDS_EACH} CPU seconds.")


if __name__ == "__main__":
    main()
