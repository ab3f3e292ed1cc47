import contextlib
import json
import re
import shlex
import threading

import pytest
from chaos import state
from chaos.cuts import describe
from chaos.trial import QUICK
from lab.api import ApiError, Unreachable
from lab.manifests import budget, deployment, statefulset
from lab.proxy import FaultProxy


class Scene:
    """An autoscaled pool `small` of two nodes behind the fault proxy, to be replaced by `large`."""

    def __init__(self, lab, ovh, proxy):
        self.lab, self.ovh, self.proxy = lab, ovh, proxy
        self.writes = []  # as `chaos.cuts.describe` names them
        self._triggers = []
        self.blue = ovh.seed_pool("small", 2, autoscaling=(1, 3))
        proxy.intercept = self._intercept

    def deploy(self, *more, **web):
        """`web` has one replica and `db` two. Keywords say how the pods of `web` behave."""
        self.lab.apply(deployment("web", **web), statefulset("db", 2), budget("db", max_unavailable=1), *more)
        self.remember_start()

    def remember_start(self):
        self._start = state.state_of(self.lab, self.ovh)
        self._cordoned = self.lab.cordoned()

    def start(self, playbook="migrate", *args, **variables):
        """Variables go without their prefix."""
        named = {f"nodepool_{name}": value for name, value in variables.items()}
        return self.lab.start_playbook(f"{playbook}-pool.yml", self.ovh.migration() | QUICK | named, *args)

    def follow_advice(self, run, aim, secrets=r"\g<0>"):
        """Type the command that a failed run gave for this aim, with the `secrets` that it left out if given."""
        line = re.search(rf"^To {aim}: (.*)$", run.result["msg"], re.MULTILINE)
        assert line, run.result["msg"]
        program, playbook, flag, inventory, *rest = shlex.split(re.sub(r"@YOUR_FILE_WITH:\S+", secrets, line[1]))
        assert (program, flag) == ("ansible-playbook", "-i")
        return self.lab.start_playbook(playbook, None, *rest, inventory=inventory)

    def at_write(self, pattern, action):
        """Call `action` once, just before the first write that matches. The event returned is set afterwards."""
        self._triggers.append((pattern, action, done := threading.Event()))
        return done

    def _intercept(self, request, forward):
        try:
            what = request.is_write and describe(self.lab, request)
        except (ApiError, Unreachable):  # the API server itself is away
            return None
        if what:
            self.writes.append(what)
            for trigger in [trigger for trigger in self._triggers if re.search(trigger[0], what)]:
                with contextlib.suppress(ValueError):  # another thread was first
                    self._triggers.remove(trigger)
                    trigger[1]()
                    trigger[2].set()
        return None if self.proxy.is_down else forward()

    @property
    def record(self):
        [record] = state.records(self.lab)
        return record

    @property
    def record_name(self):
        return state.record_maps(self.lab)[0]["metadata"]["name"]

    def store_record(self, text):
        data = {"record.json": text if isinstance(text, str) else json.dumps(text)}
        self.lab.api.patch("configmaps", self.record_name, {"data": data}, "kube-system")

    def delete_record(self):
        self.lab.api.delete("configmaps", self.record_name, "kube-system")

    @property
    def green(self):
        return self.ovh.pools()["large"].nodes

    def assert_held(self):
        lab = self.lab
        assert self.record["state"] == "held"
        assert self.ovh.pools()["small"].autoscaling
        assert sorted(self.ovh.pools()["small"].nodes) == sorted(self.blue)
        assert lab.cordoned() == self._cordoned
        lab.wait_for(lambda: not any(node["spec"].get("taints") for node in lab.api.list("nodes")), "no taints", 30)
        assert state.detached(lab) == []
        assert state.lock_holder(lab) is None

    def assert_as_it_began(self):
        def now():
            return state.state_of(self.lab, self.ovh)

        self.lab.wait_for(lambda: now() == self._start, lambda: f"{now()} to be {self._start}", 40)
        assert self.lab.cordoned() == self._cordoned
        assert state.lock_holder(self.lab) is None
        self.assert_none_dark()

    def assert_migrated(self, pool="large"):
        assert list(self.ovh.pools()) == [pool]
        assert self.lab.nodes_of("web") | self.lab.nodes_of("db") <= set(self.ovh.pools()[pool].nodes)
        assert state.leftovers(self.lab) == []
        self.assert_none_dark()

    def assert_none_dark(self):
        assert self.lab.referee.dark() == self.lab.referee.killed == [], self.lab.referee.table()


@pytest.fixture
def scene(lab, ovh):
    with FaultProxy(lab) as proxy:
        yield Scene(lab, ovh, proxy)
