"""Serves a real API server's cluster many times over, at sizes that would take hours to create there."""

import json
import re
from types import SimpleNamespace

from lab.api import ApiError
from lab.standins.web import Reply, Web

from plan_bench.cluster import MARK

_UID = re.compile(r'(?<="uid": ")[0-9a-f]{7}')
_ANY_COPY = re.compile(r"copy\d{3}")


class Copies:
    """Every list has `number` copies of each marked object. Dry runs pass, and all else goes to the real server."""

    def __init__(self, plane, number):
        self._api, self._number, self._lists, self.errors = plane.api, number, {}, []
        self.web = Web(SimpleNamespace(errors=self.errors, control_plane=plane))
        self.web.route(r"POST /api/v1/namespaces/[^/]+/pods", lambda request: Reply(201, request.data))
        self.web.route(r"PATCH /api/v1/namespaces/[^/]+/pods/([^/]+)", self._pod)
        self.web.route(r"GET .*", self._ask)
        self.web.route(r"POST /apis/authorization.k8s.io/.*", self._ask)

    def close(self):
        self.web.stop()
        assert not self.errors, self.errors

    def _ask(self, request):
        try:
            if "limit" in request.query:
                return self._page(request)
            return self._api.request(request.method, request.path, request.body, query=request.query)
        except ApiError as error:
            return Reply(error.status, {"message": str(error)})

    def _page(self, request):
        key = (request.path, request.query.get("labelSelector"), request.query.get("fieldSelector"))
        if key not in self._lists:
            items = self._api.request("GET", key[0], query={"labelSelector": key[1], "fieldSelector": key[2]})["items"]
            texts = {item["metadata"]["name"]: json.dumps(item) for item in items}
            marked = {name: _UID.sub(MARK, text) for name, text in texts.items() if MARK in name}
            entries = [(text, MARK) for name, text in texts.items() if name not in marked]
            entries += [(text, f"copy{copy:03}") for copy in range(self._number) for text in marked.values()]
            self._lists[key] = marked, entries
        entries, start = self._lists[key][1], int(request.query.get("continue", 0))
        end = start + int(request.query["limit"])
        metadata = {"resourceVersion": "1", "continue": str(end) if end < len(entries) else ""}
        items = ",".join(text.replace(MARK, mark) for text, mark in entries[start:end])
        return f'{{"metadata": {json.dumps(metadata)}, "items": [{items}]}}'.encode()

    def _pod(self, request, name):
        mark = _ANY_COPY.search(name)[0]
        originals = self._lists["/api/v1/pods", None, None][0]
        return originals[name.replace(mark, MARK)].replace(MARK, mark).encode()
