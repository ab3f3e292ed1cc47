"""python -m plan_bench [limit | migration | shortage | all] [PODS]. PODS is the larger size of those two."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from judge.court import control_plane
from lab.audit import Audit
from lab.runs import ROOT, environment

from plan_bench.cluster import KEPT, populate
from plan_bench.copies import Copies

MODULES = "ansible_collections.bluegreen.nodepool.plugins.modules"
MOST_SECONDS, MOST_MEGABYTES = 10, 500
MOST_GROWTH, MOST_MEGABYTES_AT_SCALE = 1.2, 2000
SEED_NODES, SEED_PODS = 50, 1500

FITS = "drain_plan_info", {"selector": "pool=blue"}
# With most of green leaving too there is too little room, and the plan has to prove that.
NO_ROOM = "drain_plan_info", {"selector": f"!{KEPT}"}
MIGRATION = {"provider": "external", "external": {"label": "pool"}, "blue": "blue", "green": "green", "phase": "plan"}


class Cost(NamedTuple):
    cpu: float
    seconds: float
    megabytes: float
    workloads: int
    stranded: int

    def __str__(self):
        return f"{self.workloads:>10}{self.stranded:>10}{self.seconds:>9.1f}{self.cpu:>13.1f}{self.megabytes:>6.0f}"


HEADINGS = f"{'workloads':>10}{'no place':>10}{'seconds':>9}{'CPU seconds':>13}{'MB':>6}"


def measure(kubeconfig, module, options):
    """Run the module in a process of its own."""
    with tempfile.TemporaryDirectory() as directory:
        arguments, output = Path(directory, "arguments.json"), Path(directory, "result.json")
        options = {"kubeconfig": str(kubeconfig), "_ansible_check_mode": True, **options}
        arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
        env, started = environment(directory) | {"PYTHONPATH": str(ROOT / "collections")}, time.monotonic()
        with output.open("w") as file:
            process = subprocess.Popen([sys.executable, "-m", f"{MODULES}.{module}", arguments], stdout=file, env=env)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds, result = time.monotonic() - started, json.loads(output.read_text())
    workloads = result.get("plan", result).get("workloads")
    assert workloads, str(result)[:2000]
    stranded = sum(item["fit"] == "no" for item in workloads)
    return Cost(usage.ru_utime + usage.ru_stime, seconds, usage.ru_maxrss / 1024, len(workloads), stranded)


@contextlib.contextmanager
def cluster(nodes, pods, furnished=False):
    with control_plane() as plane:
        plane.stop_controllers()
        print(f"Creating {nodes} nodes and {pods:,} pods...", flush=True)
        populate(plane.api, nodes, pods, furnished)
        yield plane


def verdict(target, is_met):
    print(f"{target}: {'yes' if is_met else 'NO'}, at a load average of {os.getloadavg()[0]:.1f}.\n", flush=True)
    return is_met


def limit():
    costs = []
    with cluster(500, 10_000) as plane:
        print(f"{'Best of three':<17}{HEADINGS}{'requests':>10}")
        for name, case in {"everything fits": FITS, "too little room": NO_ROOM}.items():
            audit = Audit(plane.audit_log)
            audit.mark()
            costs.append(min((measure(plane.write_kubeconfig(), *case) for _ in range(3)), key=lambda run: run.seconds))
            print(f"{name:<17}{costs[-1]}{len(audit.requests()) // 3:>10}", flush=True)
    is_met = all(cost.seconds < MOST_SECONDS and cost.megabytes < MOST_MEGABYTES for cost in costs)
    return verdict(f"Under {MOST_SECONDS} s and {MOST_MEGABYTES} MB", is_met)


def growth(name, most_pods):
    a_pod = []
    with cluster(SEED_NODES, SEED_PODS, furnished=True) as plane, tempfile.TemporaryDirectory() as reports:
        case = ("migration", MIGRATION | {"report_dir": reports}) if name == "migration" else NO_ROOM
        print(f"{'':<10}{'pods':>8}{HEADINGS}{'CPU a pod':>11}")
        for pods in (15_000, int(most_pods)):
            with contextlib.closing(Copies(plane, pods // SEED_PODS)) as copies:
                cost = measure(plane.write_kubeconfig(server=copies.web.url), *case)
            a_pod.append(cost.cpu / pods)
            print(f"{name:<10}{pods:>8}{cost}{a_pod[-1] / a_pod[0]:>11.2f}", flush=True)
        for page in Path(reports).glob("*.html"):
            print(f"Its page has {page.stat().st_size:,} bytes.")
    is_met = a_pod[1] <= a_pod[0] * MOST_GROWTH and cost.megabytes < MOST_MEGABYTES_AT_SCALE
    return verdict(f"CPU linear within {MOST_GROWTH - 1:.0%}, and under {MOST_MEGABYTES_AT_SCALE} MB", is_met)


def main(part="all", most_pods=150_000):
    parts = {"limit": limit} | {name: partial(growth, name, most_pods) for name in ("migration", "shortage")}
    if part not in (*parts, "all"):
        return __doc__
    met = [run() for name, run in parts.items() if part in (name, "all")]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
