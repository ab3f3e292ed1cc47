"""The real Magnum API and conductor, in one process for each lab. `serve.py` runs them."""

import json
import weakref
from pathlib import Path

import urllib3

from lab.standins.openstack import PROJECT, USER
from lab.standins.web import Reply
from lab.waiting import wait_for

_PORTS = weakref.WeakKeyDictionary()


class RealApi:
    def __init__(self, lab, python):
        self._http = urllib3.PoolManager(retries=False, timeout=60)
        if lab not in _PORTS:
            _PORTS[lab] = port = lab.processes.free_port()
            command = [python, "-I", Path(__file__).with_name("serve.py"), port, lab.directory, PROJECT, USER]
            process, log = (
                lab.processes.start("magnum", command, env={"HOME": str(lab.directory)}),
                lab.processes.log("magnum"),
            )
            wait_for(lambda: process.poll() is not None or "listening" in log.read_text(), "Magnum to start")
            assert process.poll() is None, log.read_text()
        self._url = f"http://127.0.0.1:{_PORTS[lab]}"

    def answer(self, request):
        """Stand where Keystone's middleware would."""
        headers = {name: request.headers.get(name) for name in ("OpenStack-API-Version", "Content-Type", "Accept")}
        headers = {name: value for name, value in headers.items() if value}
        headers |= {"X-Project-Id": PROJECT, "X-User-Id": USER, "X-Roles": "member,reader"}
        url = self._url + request.target.removeprefix("/magnum")
        response = self._http.request(request.method, url, body=request.data or None, headers=headers)
        versions = {name: value for name, value in response.headers.items() if name.lower().startswith("openstack-api")}
        return Reply(response.status, json.loads(response.data) if response.data else None, versions)

    def reset(self, cluster):
        self._behind("reset", cluster=cluster)

    def state(self):
        return self._behind("state")

    def save_cluster(self, **fields):
        self._behind("save_cluster", fields=fields)

    def add(self, row):
        self._behind("add", row=row)

    def save(self, name, **fields):
        self._behind("save", name=name, fields=fields)

    def destroy(self, name):
        self._behind("destroy", name=name)

    def _behind(self, action, **arguments):
        response = self._http.request("POST", f"{self._url}/lab/{action}", json=arguments)
        assert response.status == 200, response.data
        return response.json()
