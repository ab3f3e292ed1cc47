"""Magnum's node group API and conductor, written from their source. `real.py` has the same methods."""

import copy
import re
import uuid

from lab.standins.web import Reply

SUMMARY = ("uuid", "name", "flavor_id", "node_count", "role", "is_default", "image_id", "status", "stack_id")
BLANK = {"stack_id": None, "docker_volume_size": None, "status_reason": None, "is_default": False, "node_addresses": []}
NEW = {"node_count": 1, "min_node_count": 0, "max_node_count": None, "role": "worker", "image_id": "fedora-coreos"}
TAKES_UPDATES = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_IN_PROGRESS", "UPDATE_FAILED")
PATH = re.compile(r"/magnum/v1/clusters(?:/([^/]+)(?:/(nodegroups|actions/resize)(?:/([^/]+))?)?)?")


def refusal(status, detail):
    return Reply(status, {"errors": [{"status": status, "code": "client", "title": detail, "detail": detail}]})


class WrittenApi:
    """Every write is answered at once and carried out `lag_seconds` later, unless it is dropped."""

    def __init__(self, worker, microversion):
        self.microversion = microversion
        self.lag_seconds = 0.05
        self.drop = 0  # so many of the next writes get their 202, and no more
        self.dropped = 0
        self.page_size = 1000
        self._worker = worker

    def reset(self, cluster):
        self._cluster, self._groups, self._chosen = cluster, {}, []

    def state(self):
        with self._worker.busy:
            return copy.deepcopy(
                {"cluster": self._cluster, "groups": list(self._groups.values()), "chosen": self._chosen}
            )

    def save_cluster(self, **fields):
        self._cluster.update(fields)

    def add(self, row):
        with self._worker.busy:
            self._groups[row["name"]] = BLANK | row

    def save(self, name, **fields):
        self._groups[name].update(fields)

    def destroy(self, name):
        del self._groups[name]

    def answer(self, request):
        with self._worker.busy:
            try:
                reply = self._route(request)
            except Reply as raised:
                reply = raised
            newest = {"OpenStack-API-Maximum-Version": f"container-infra 1.{self.microversion}"}
            return Reply(reply.status, copy.deepcopy(reply.body), newest)

    def _route(self, request):
        service, _, version = request.headers.get("OpenStack-API-Version", "container-infra 1.1").partition(" ")
        minor = int(version.partition(".")[2])
        if service != "container-infra" or minor > self.microversion:
            return refusal(406, "Invalid service type or version for OpenStack-API-Version header")
        if not (match := PATH.fullmatch(request.path)):
            return Reply(200, {"id": "v1", "links": []})
        cluster, part, name = match.groups()
        if cluster not in (None, self._cluster["name"], self._cluster["uuid"]):
            return refusal(404, f"Cluster {cluster} could not be found.")
        if not part:
            return Reply(200, self._cluster if cluster else {"clusters": [self._cluster]})
        if minor < 9:
            return refusal(406, "Version 1.9 is required")
        if part == "actions/resize":
            return self._resize(request.body, minor)
        if not name:
            return self._list(request.query) if request.method == "GET" else self._create(request.body, minor)
        group = self._find(name)
        if request.method == "GET":
            return Reply(
                200,
                {key: value for key, value in group.items() if minor >= 14 or not key.startswith(("node_l", "node_t"))},
            )
        return self._patch(group, request.body) if request.method == "PATCH" else self._delete(group)

    def _find(self, name):
        for group in self._groups.values():
            if name in (group["name"], group["uuid"]):
                return group
        raise refusal(404, f"Nodegroup {name} could not be found.")

    def _list(self, query):
        groups = list(self._groups.values())
        start = groups.index(self._find(query["marker"])) + 1 if "marker" in query else 0
        placeholders = {"min_node_count": 0, "max_node_count": None}
        page = [{key: group[key] for key in SUMMARY} | placeholders for group in groups[start : start + self.page_size]]
        return Reply(200, {"nodegroups": page} | ({"next": "more"} if len(page) == self.page_size else {}))

    def _create(self, body, minor):
        if body["name"] in self._groups:
            return refusal(409, f"A node group with name {body['name']} already exists in the cluster.")
        if minor < 14 and body.keys() & {"node_labels", "node_taints"}:
            return refusal(400, "Unknown attribute for argument nodegroup")
        row = NEW | {"flavor_id": self._cluster["flavor_id"], "labels": self._cluster["labels"]} | body
        row |= {"uuid": str(uuid.uuid4()), "status": "CREATE_IN_PROGRESS"}
        _check_bounds(row)
        self._cast(lambda: row["name"] not in self._groups, self.add, row)
        return Reply(202, row)

    def _patch(self, group, patch):
        fields = {item["path"].lstrip("/"): item.get("value") for item in patch}
        if fixed := fields.keys() - {"min_node_count", "max_node_count"}:
            return refusal(400, f"'/{fixed.pop()}' is an internal attribute and can not be updated")
        _check_bounds(group | fields)
        self._cast(lambda: group["status"] in TAKES_UPDATES, group.update, fields | {"status": "UPDATE_IN_PROGRESS"})
        return Reply(202, group | fields)

    def _resize(self, body, minor):
        group, size = self._find(body.get("nodegroup", "default-worker")), body["node_count"]
        if not size and minor < 10:
            return refusal(400, "Resizing a nodegroup to zero is not supported in the provided microversion.")
        if size < group["min_node_count"] or size > (group["max_node_count"] or size):
            return refusal(400, f"Resizing {group['name']} outside the allowed range")
        self._chosen += body.get("nodes_to_remove", [])
        fields = {"node_count": size, "status": "UPDATE_IN_PROGRESS"}
        self._cast(lambda: self._cluster["status"] in TAKES_UPDATES, group.update, fields)
        return Reply(202, {"uuid": self._cluster["uuid"]})

    def _delete(self, group):
        if group["is_default"]:
            return refusal(400, "Deleting a default nodegroup is not supported.")
        self._cast(lambda: True, group.update, {"status": "DELETE_IN_PROGRESS"})
        return Reply(204)

    def _cast(self, is_allowed, change, fields):
        def conduct():
            if self.drop or not is_allowed():
                self.drop, self.dropped = max(self.drop - 1, 0), self.dropped + 1
            else:
                self._cluster["status"] = "UPDATE_IN_PROGRESS"
                change(fields)

        self._worker.later(self.lag_seconds, conduct)


def _check_bounds(group):
    low, size, high = (group[key] for key in ("min_node_count", "node_count", "max_node_count"))
    if not low <= size <= (high or size):
        raise refusal(409, f"The node counts of {group['name']} are invalid: {low}, {size}, {high}.")
