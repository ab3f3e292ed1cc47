"""Judges a run by the pods alone.

A workload is the pods of one namespace with one `app` label: `web` in `default`, `shop/web` elsewhere. Owners play no
part, since a drain may change them. A pod serves while it is Ready, not terminating, and its machine is alive.
"""

import copy
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from lab.objects import belongs_to_node, full_name, is_serving, is_tenant, node_of

WORKLOAD = "referee.lab.test/workload"  # for pods whose label `app` is not their workload's alone


@dataclass
class Score:
    serving: int = 0
    fewest: int = 0
    most: int = 0
    dark_seconds: float = 0.0
    starts: int = 0  # pods placed on a node
    killed: list = field(default_factory=list)
    timeline: list = field(default_factory=list, repr=False)  # (time.monotonic(), serving, pod, node)

    @property
    def moments(self):
        """When its serving pods changed."""
        return [entry[0] for entry in self.timeline[1:]]


def workload_of(item):
    metadata = item["metadata"]
    app, namespace = metadata.get("labels", {}).get("app"), metadata.get("namespace", "default")
    app = metadata.get("annotations", {}).get(WORKLOAD, app)
    return app if app is None or namespace == "default" else f"{namespace}/{app}"


class Referee:
    def __init__(self, pods):
        self._pods = pods
        self._lock = threading.Lock()
        self.reset()
        pods.listeners.append(self._observe)

    def reset(self):
        with self._lock:
            self._scores = defaultdict(Score)
            self._serving = defaultdict(set)
            self._placed = {}  # pod's UID: its workload
            self._dead = set()
            self._daemons = set()
            self.killed = []  # `namespace/name` of each pod that was running on a node when it was removed

    def begin(self, *workloads):
        """Score these workloads, or all, from now on. `lab.apply` does so for what it has waited for."""
        self._pods.catch_up()
        with self._lock:
            for name in workloads or list(self._scores):
                count = len(self._serving[name])
                self._scores[name] = Score(count, count, count, timeline=[(time.monotonic(), count, None, None)])
            if not workloads:
                self.killed = []

    def report(self):
        """Return {workload: Score} for all but DaemonSets, which `referee[name]` also scores."""
        return {name: score for name, score in self._snapshot().items() if name not in self._daemons}

    def __getitem__(self, workload):
        return self._snapshot()[workload]

    def dark(self):
        """Return the workloads that lost their last serving pod."""
        return [name for name, score in self.report().items() if score.dark_seconds > 0]

    def table(self):
        report = self.report()
        width = max([20, *map(len, report)])
        rows = [f"{'workload':<{width}} serving  fewest  dark seconds  pod starts  killed with node"]
        for name, score in report.items():
            counts = f"{score.serving:>7}  {score.fewest:>6}  {score.dark_seconds:>12.1f}  {score.starts:>10}"
            rows.append(f"{name:<{width}} {counts}  {len(score.killed):>16}")
        return "\n".join(rows)

    def node_removed(self, pods):
        with self._lock:
            for pod in pods:
                uid = pod["metadata"]["uid"]
                self._dead.add(uid)
                if is_tenant(pod):
                    self.killed.append(full_name(pod))
                    if workload := self._placed.get(uid, workload_of(pod)):
                        self._scores[workload].killed.append(full_name(pod))
        for pod in pods:
            self._observe(pod, gone=True)

    def _snapshot(self):
        self._pods.catch_up()
        with self._lock:
            scores = copy.deepcopy(dict(sorted(self._scores.items())))
        for score in scores.values():
            ends = [entry[0] for entry in score.timeline[1:]] + [time.monotonic()]
            has_served = False
            for (start, serving, *_), end in zip(score.timeline, ends, strict=False):
                has_served = has_served or serving > 0
                score.dark_seconds += end - start if has_served and not serving else 0
        return scores

    def _observe(self, pod, gone):
        uid = pod["metadata"]["uid"]
        with self._lock:
            workload = self._placed.get(uid, workload_of(pod))
            if not workload or not node_of(pod):
                return
            score, serving = self._scores[workload], self._serving[workload]
            if uid not in self._placed:
                self._placed[uid] = workload
                score.starts += 1
                if belongs_to_node(pod):
                    self._daemons.add(workload)
            serves = not gone and uid not in self._dead and is_serving(pod) and workload_of(pod) == workload
            (serving.add if serves else serving.discard)(uid)
            if len(serving) != score.serving:
                score.serving = len(serving)
                score.fewest, score.most = min(score.fewest, score.serving), max(score.most, score.serving)
                score.timeline.append((time.monotonic(), score.serving, pod["metadata"]["name"], node_of(pod)))
