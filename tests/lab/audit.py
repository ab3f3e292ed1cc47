"""What each user asked of the API server, from the server's own audit log."""

import json
from dataclasses import dataclass, field

WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"]
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": ["admin", "system:apiserver"]},
        {"level": "None", "userGroups": ["system:nodes"]},
        {"level": "Request", "verbs": WRITE_VERBS},
        {"level": "Metadata"},
    ],
}


@dataclass
class Request:
    verb: str
    resource: str  # with its subresource, as in `pods/eviction`
    namespace: str
    name: str
    code: int | None  # None while unanswered
    user: str = field(repr=False)
    uri: str = field(repr=False)
    time: str = field(repr=False)
    body: object = field(repr=False)

    @property
    def is_write(self):
        """Whether it asked for a change, granted or not. Dry runs and access reviews store nothing."""
        return self.verb in WRITE_VERBS and "dryRun=" not in self.uri and not self.resource.endswith("reviews")


class Audit:
    def __init__(self, path):
        self._path = path
        self._mark = 0

    def mark(self):
        """Start counting from now. The value returned can be passed as `since` after later marks."""
        self._mark = self._path.stat().st_size
        return self._mark

    def requests(self, user="product", since=None):
        with self._path.open("rb") as log:
            log.seek(self._mark if since is None else since)
            lines = [line for line in log if line.startswith(b'{"kind":"Event"') and line.endswith(b"\n")]
        # A request is logged before it is served and again after, so none that was answered can be missing.
        events = {}
        for event in map(json.loads, lines):
            is_ours = event["stage"] == "RequestReceived" and event["user"].get("username") == user
            if is_ours or event["auditID"] in events:
                events[event["auditID"]] = event
        return [_request(event) for event in events.values()]

    def writes(self, user="product", since=None):
        return [request for request in self.requests(user, since) if request.is_write]


def _request(event):
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource="/".join(filter(None, [target.get("resource"), target.get("subresource")])),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=event.get("responseStatus", {}).get("code"),
        user=event["user"]["username"],
        uri=event["requestURI"],
        time=event["requestReceivedTimestamp"],
        body=event.get("requestObject"),
    )
