"""`make traffic`."""

import argparse
import sys

from traffic import apps, scenarios, verdict

EVERY_APP = [*apps.http_apps(), "redis"]
# Name: how the pool is replaced, the apps under load, and what would fail the run.
RUNS = {
    "ours": (scenarios.ours, EVERY_APP, verdict.harm),
    "kubectl": (scenarios.kubectl, EVERY_APP, lambda outcome: ()),
    "rollback": (scenarios.rollback, EVERY_APP, verdict.harm),
    "no-local-wait": (scenarios.no_local_wait, ["ingress"], verdict.blindness),
    "pod-targets": (scenarios.default_waits, list(apps.targeted_apps()), verdict.harm),
    "no-pod-wait": (scenarios.no_pod_wait, list(apps.targeted_apps()), verdict.blindness),
    "no-profile": (scenarios.no_profile, ["single", "redis"], lambda outcome: ()),
}


def main():
    parser = argparse.ArgumentParser(prog="make traffic")
    parser.add_argument("runs", nargs="+", choices=list(RUNS))
    parser.add_argument("--provider", default="ovh", choices=["ovh", "kubeadm"])
    options, summaries, faults = parser.parse_args(), [], []
    if "kubectl" in options.runs and options.provider != "ovh":
        parser.error("the kubectl recipe runs only with PROVIDER=ovh")
    for name in options.runs:
        replace_pool, app_names, judge = RUNS[name]
        print(f"\n=== {name}: replacing {scenarios.NODES} real nodes under load\n", flush=True)
        outcome = scenarios.measure(replace_pool, app_names, options.provider)
        print(verdict.table(outcome), flush=True)
        summaries.append(f"{name + ':':<15}{verdict.summary(outcome)}")
        faults += [f"{name}: {fault}" for fault in judge(outcome)]
    print("", *summaries, sep="\n")
    return "\n".join(["Traffic check failed:", *faults]) if faults else 0


sys.exit(main())
