"""Rebuilds a sample's cluster in the lab, with the new names, UIDs and times in the place of the old."""

import json
import re
import time
from collections import defaultdict

from lab.objects import is_serving
from lab.placing import place, scheduler_held

from upgrade import stored

DETACHED = "nodepool.bluegreen/detached"
WEEK = 7 * 86400


class Planted:
    """`sample` is the sample as it now stands in the cluster, and `variables` the inventory to go on with."""

    def __init__(self, lab, ovh, sample, report_dir):
        self._lab, self._original = lab, sample
        self._renamed = {}
        self._make_pools(ovh)
        self._make_pods()
        self.sample = self._translated(sample)
        for name, node in self.sample["nodes"].items():
            metadata = {"labels": node["labels"], "annotations": node["annotations"]}
            spec = {"taints": node["taints"], "unschedulable": node["unschedulable"]}
            lab.api.patch("nodes", name, {"metadata": metadata, "spec": spec})
        lab.apply(self.sample["config_maps"], wait=False)
        for name, report in self.sample["reports"].items():
            (report_dir / name).write_text(json.dumps(report))
        self.variables = sample["variables"] | {"nodepool_report_dir": str(report_dir)}
        lab.referee.begin()
        lab.audit.mark()

    def nodes(self, pool):
        return {name for name, node in self.sample["nodes"].items() if node["pool"] == pool}

    def _make_pools(self, ovh):
        api = self._lab.api
        for name, pool in self._original["pools"].items():
            made = ovh.seed_pool(name, pool["spec"]["desiredNodes"], **pool["spec"])
            self._renamed[pool["uid"]] = api.get("nodepools", name)["metadata"]["uid"]
            old = sorted(key for key, node in self._original["nodes"].items() if node["pool"] == name)
            for before, now in zip(old, sorted(made), strict=True):
                was, node = self._original["nodes"][before], api.get("nodes", now)
                self._renamed |= {before: now, was["uid"]: node["metadata"]["uid"]}
                self._renamed[was["provider_id"]] = node["spec"]["providerID"]

    def _make_pods(self):
        lab, objects, by_app = self._lab, self._original["objects"], defaultdict(list)
        for pod in sorted(self._original["pods"], key=lambda pod: ("detached" not in pod, pod["name"])):
            by_app[pod["name"].partition("-")[0]].append(pod)
        with scheduler_held(lab):
            workloads = [item for item in lab.apply(objects, wait=False) if "replicas" in item["spec"]]
            for workload in workloads:
                app, replicas = workload["metadata"]["name"], workload["spec"]["replicas"]
                nodes = [self._renamed[pod["node"]] for pod in by_app[app]]
                names = place(lab, app, nodes[:replicas])
                for name, pod in zip(names, by_app[app], strict=False):
                    if "detached" in pod:
                        self._detach(name, pod["detached"], workload)
                place(lab, app, nodes[replicas:])
                self._note_repin(workload)
        lab.wait_for(lambda: all(map(is_serving, lab.pods())), "the pods to serve")
        lab.wait_serving(*objects)

    def _detach(self, name, detached, deployment):
        metadata = self._lab.api.get("pods", name)["metadata"]
        note = json.loads(detached["annotations"][DETACHED])
        self._renamed |= {
            note["template_hash"]: metadata["labels"]["pod-template-hash"],
            note["owners"][0]["uid"]: metadata["ownerReferences"][0]["uid"],
            detached["ownerReferences"][0]["uid"]: deployment["metadata"]["uid"],
        }
        now = self._translated(detached)
        self._lab.api.patch(
            "pods", name, {"metadata": now | {"labels": dict.fromkeys(metadata["labels"]) | now["labels"]}}
        )

    def _note_repin(self, workload):
        _, record = stored(self._original, "record.json") or (None, {"originals": {}})
        if edit := record["originals"].get(f"repin/{workload['kind']}/default/{workload['metadata']['name']}"):
            self._renamed[edit["uid"]] = workload["metadata"]["uid"]

    def _translated(self, data):
        """As text, so that what a release stored keeps its very form."""

        now = time.time()

        def moved(match):
            ahead = float(match[0]) - self._original["at"]
            if abs(ahead) > WEEK:
                return match[0]
            # Pods cannot be backdated and must be older than the run, so its past shrinks to the last moment.
            then = now + (ahead if ahead > 0 else ahead / 1000)
            return str(then if match[1] else int(then))

        text = re.sub(r"(?<![\w.-])\d{10}(\.\d+)?(?![\w-])", moved, json.dumps(data))
        return json.loads(re.sub("|".join(map(re.escape, self._renamed)), lambda match: self._renamed[match[0]], text))
