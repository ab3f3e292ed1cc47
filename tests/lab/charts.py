"""Loads other projects' manifests into the lab."""

import sys
from pathlib import Path

import yaml

from lab.api import ApiError
from lab.manifests import behaviour
from lab.objects import merged
from lab.referee import WORKLOAD

_RUN = ("Deployment", "StatefulSet", "DaemonSet", "Job")
# The others need their operator, or would stand in the lab's own way, as a webhook with nothing behind it does.
_KEPT = (
    *_RUN,
    "CronJob",
    "Namespace",
    "ServiceAccount",
    "PriorityClass",
    "Service",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
)


def _for_the_lab(item):
    spec = item.get("spec") or {}
    for claim in spec.get("volumeClaimTemplates") or ([item] if item["kind"] == "PersistentVolumeClaim" else ()):
        claim["spec"]["storageClassName"] = "lab"
        (claim["metadata"].get("annotations") or {}).pop("volume.beta.kubernetes.io/storage-class", None)
    if spec.get("clusterIP") not in (None, "None"):
        del spec["clusterIP"]
    if item["kind"] not in _RUN:
        return item
    notes = {WORKLOAD: item["metadata"]["name"]} | (behaviour(complete_after=0.1) if item["kind"] == "Job" else {})
    return merged(item, {"spec": {"template": {"metadata": {"annotations": notes}}}})


def seed(lab, provider, directory):
    """Return the variables that migrate it."""
    provider.seed_pool("small", 4, provider.large)
    paths = sorted(path for path in Path(directory).rglob("*") if path.suffix in (".yaml", ".yml"))
    documents = [item for path in paths for item in yaml.safe_load_all(path.read_bytes()) if isinstance(item, dict)]
    objects = [_for_the_lab(item) for item in documents if item.get("kind") in _KEPT]
    if not objects:
        sys.exit(f"{directory} holds no manifest of a workload. Give a directory of YAML files.")
    running = []
    for item in sorted(objects, key=lambda item: item["kind"] in _RUN):
        try:
            running += [made for made in lab.apply(item, wait=False) if made["kind"] in _RUN]
        except ApiError as error:
            print(f"Left out {item['kind']} {item['metadata']['name']}: {error}")
    print(f"Waiting for {len(running)} workloads to start", flush=True)
    lab.wait_serving(*running)
    lab.referee.begin()
    return provider.migration()


def faults(lab, plan):
    """Yield each harm that the plan's line to paste did not name."""
    named = {item["subject"].split()[-1] for item in plan["findings"] if item["code"] in ("downtime", "pause")}
    named |= {name.removeprefix("default/") for name in named}
    jobs = {f"{item['metadata']['namespace']}/{item['metadata']['name']}" for item in lab.api.list("jobs")}
    yield from (f"{name} went dark" for name in lab.referee.dark() if name not in named | jobs)
    yield from (f"{name} was killed with its node" for name in lab.referee.killed)
