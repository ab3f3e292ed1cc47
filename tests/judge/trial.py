"""One cluster: ask the plan, then move the pods and see what the scheduler leaves Pending."""

import random
import time
from dataclasses import dataclass

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Scenario
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.planner import PLAN_KINDS, make_plan
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from lab.objects import merged, node_of

from judge.clusters import Case
from judge.court import refusal_of

# The scheduler's cache follows the API server closely but not at once, so a refusal counts only when it is repeated.
_ROUNDS_WITHOUT_PROGRESS = 3


@dataclass
class Trial:
    case: Case
    fits: dict
    """The plan's answer for each app that moves."""
    blockers: dict
    """The rule that the plan names for each app it blocks."""
    pending: dict
    """The scheduler's message for each app it left Pending."""
    lacked_room: set
    """Those of them whose pod was bound once it asked for no CPU or memory."""


def _populate(court, case):
    """Return the DaemonSet, and for each app the manifest and the running pod of each replica on blue."""
    daemon = case.daemon and court.create_owner(case.daemon)
    court.add_nodes([*case.blue, *case.others], daemon)
    court.catch_up(case.blue[0])
    blue, on_blue = {node.name for node in case.blue}, {}
    for app in case.apps:
        waiting, running = court.pods_for(app, court.create_owner(app)), []
        for _ in range(_ROUNDS_WITHOUT_PROGRESS):
            answers = list(zip(waiting, court.schedule(waiting), strict=True))
            running += [(manifest, pod) for manifest, pod in answers if node_of(pod)]
            waiting = [manifest for manifest, pod in answers if not node_of(pod)]
            for _, pod in answers:
                if not node_of(pod):
                    court.remove(pod)
        if waiting:
            court.api.patch(app.kind, app.name, {"spec": {"replicas": len(running)}})
        on_blue[app.name] = [(manifest, pod) for manifest, pod in running if node_of(pod) in blue]
    return daemon, on_blue


def _plan(court, case):
    scenario = Scenario(
        Cluster(court.kube).load(PLAN_KINDS),
        frozenset(node.name for node in case.blue),
        Policy(),
        time.time(),
        arriving=tuple(Node(node.manifest()) for node in case.green if case.predicted),
        destination=frozenset(node.name for node in case.green),
    )
    return make_plan(scenario)


def _move(court, on_blue, surging, rng):
    """All apps at once, one pod each at a time. Return the manifest and the refusal of those that get stuck."""
    left = {app: rng.sample(pods, len(pods)) for app, pods in on_blue.items() if pods}
    stuck, idle = {}, 0
    while left and idle < _ROUNDS_WITHOUT_PROGRESS:
        apps = rng.sample(sorted(left), len(left))
        for app in apps:
            if app not in stuck:
                (court.detach if app in surging else court.remove)(left[app][-1][1])
        idle += 1
        for app, answer in zip(apps, court.schedule([left[app][-1][0] for app in apps]), strict=True):
            manifest, old = left[app][-1]
            if not node_of(answer):
                stuck[app] = (manifest, refusal_of(answer))
                court.remove(answer)
                continue
            idle = 0
            stuck.pop(app, None)
            if app in surging:
                court.remove(old)
            left[app].pop()
            if not left[app]:
                del left[app]
    return stuck


def _binds_without_requests(court, manifest):
    containers = [merged(item, {"resources": None}) for item in manifest["spec"]["containers"]]
    (answer,) = court.schedule([merged(manifest, {"spec": {"containers": containers, "initContainers": None}})])
    court.remove(answer)
    return bool(node_of(answer))


def try_case(court, case):
    daemon, on_blue = _populate(court, case)
    plan = _plan(court, case) if case.predicted else None
    court.add_nodes(case.green, daemon)
    plan = plan or _plan(court, case)
    court.cordon(case.blue)
    court.catch_up(case.green[0])
    surging = {move.workload.name for move in plan.moves if move.how == "successor first"}
    stuck = _move(court, on_blue, surging, random.Random(case.seed))
    lacked_room = {app for app, (manifest, _) in stuck.items() if _binds_without_requests(court, manifest)}
    court.clear()
    return Trial(
        case,
        fits={move.workload.name: move.fit for move in plan.moves},
        blockers={finding.subject.rpartition("/")[2]: finding.code for finding in plan.blockers},
        pending={app: message for app, (_, message) in stuck.items()},
        lacked_room=lacked_room,
    )
