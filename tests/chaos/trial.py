"""One small cluster behind the fault proxy, one migration or rollback of it, and the checks at its end."""

import contextlib
import math

from lab.manifests import budget, deployment, service, statefulset
from lab.proxy import FaultProxy
from lab.standins import stand_in

from chaos.cuts import Cut, Cutter, Write
from chaos.state import LOCK, Census, detached, leftovers, records, state_of
from chaos.weather import Weather

PLAYBOOKS = {"migration": "migrate-pool.yml", "rollback": "rollback-pool.yml"}
QUICK = {"nodepool_soak": "0", "nodepool_balancer_delay": "0", "nodepool_balancer_drain": "0", "nodepool_timeout": "5m"}
# The stand-ins that can be told which nodes to remove, and what each needs for a surge.
CHOOSING = {"ovh": {"rest": True, "openstack": True}, "gke": {}, "magnum": {}}
CHOOSING |= {"eks": {}, "karpenter": {}, "cluster_api": {}, "gdc": {"spares": 20}, "kubeadm": {"spares": 20}}
_SECOND_DRAIN = Cut("after", Write("record: drain ends", 2))
_BEFORE_THE_KEEPER = Cut("after", Write("lock: take", 1))


class Trial:
    def __init__(self, lab, provider, proxy, course, surge, census):
        self.lab, self.provider, self.proxy, self.course = lab, provider, proxy, course
        self.variables = provider.migration() | QUICK | ({"nodepool_surge": 1} if surge else {})
        self.census = census
        self._most_nodes = 3 if surge else math.inf
        provider.seed_pool(self.variables["nodepool_blue"], 2, autoscaling=(1, 3) if provider.autoscales else None)
        lab.apply(
            deployment("web"),
            service("web", spec={"type": "NodePort"}),
            statefulset("db", 2),
            budget("db", max_unavailable=1),
        )
        if not provider.is_writable:
            provider.seed_pool(self.variables["nodepool_green"], 2, provider.large)
        self.start = state_of(lab, provider)
        if course == "rollback" and surge:
            assert self._run_once("migration", self._cutter([_SECOND_DRAIN])) is None
        elif course == "rollback":
            lab.playbook(PLAYBOOKS["migration"], self.variables | {"nodepool_stop_after": "drain"}).succeeded()

    def _cutter(self, cuts):
        cutter = Cutter(self.lab, cuts)
        self.proxy.intercept, self.provider.intercept_write = cutter.at_api_server, cutter.at_provider
        return cutter

    def _run_once(self, course, cutter):
        """Return the run, unless it was cut."""
        cutter.run = run = self.lab.start_playbook(PLAYBOOKS[course], self.variables)
        run.wait(900)
        return cutter.run

    def retreat_from(self, cut):
        """Cut a migration, hold it, and roll it back unless blue is on its way out. Return whether it was cut."""
        if self._run_once("migration", self._cutter([cut])):
            return False
        cutter = self._cutter([])
        cutter.run = hold = self.lab.start_playbook("hold-pool.yml", self.variables)
        hold.succeeded()
        doomed = {name for record in records(self.lab) for name in record["notes"]["removing"]}
        assert self.lab.cordoned() <= doomed and not detached(self.lab), hold
        back = self._run_once("rollback", cutter)
        if back.rc == 0:
            self.course = "rollback"
        else:
            assert "has been retired" in back.text, back
            self._run_once("migration", cutter).succeeded()
        if cut == _BEFORE_THE_KEEPER:  # Its Lease lapses, and a hold or a rollback with nothing to do takes none.
            self.lab.api.delete("leases", LOCK, "kube-system")
        return True

    def run_with_cuts(self, cuts=(), on_cut=lambda cut: None):
        """Run the same command until it ends by itself. Return the `Cutter`, which knows the writes and the cuts."""
        cutter = self._cutter(cuts)
        while not (run := self._run_once(self.course, cutter)):
            on_cut(cutter.made[-1])
        assert run.rc == 0, f"the run failed after the cuts {[str(cut) for cut in cutter.made]}: {run}"
        return cutter

    def run_in_weather(self, seed):
        """One run, which must succeed. Return the count of each fault that it met."""
        self.proxy.intercept = weather = Weather(self.proxy, seed)
        self.lab.playbook(PLAYBOOKS[self.course], self.variables, timeout=900).succeeded()
        return weather.faults

    def check(self, expected=None):
        """Return the end state, once it has passed. A rollback must end where the cluster began."""
        lab = self.lab
        expected = self.start if self.course == "rollback" else expected
        if self.course == "migration" and not self.provider.is_writable:
            self.provider.remove_pool(self.variables["nodepool_blue"])

        def faults():
            state = state_of(lab, self.provider)
            differences = [key for key in expected or () if state[key] != expected[key]]
            return leftovers(lab) + [f"{key} are {state[key]}, not {expected[key]}" for key in differences]

        lab.wait_for(lambda: not faults(), lambda: f"a clean end: {'; '.join(faults())}", 40)
        assert lab.referee.dark() == lab.referee.killed == [], lab.referee.table()
        assert lab.referee["db"].fewest >= 1, lab.referee.table()
        assert self.census.peak <= self._most_nodes, f"the pools had {self.census.peak} nodes"
        state = state_of(lab, self.provider)
        if self.course == "migration":
            green = self.variables["nodepool_green"]
            ours = [pod[:3] for pod in state["pods"] if pod[0] in ("db", "web")]
            assert ours == [(app, green, True) for app in ("db", "db", "web")], state["pods"]
            assert self.variables["nodepool_blue"] not in state["pools"], state["pools"]
            assert [record["state"] for record in records(lab)] == ["finished"]
        return state


@contextlib.contextmanager
def trial(lab, provider, course, surge=False):
    """`course` is `migration` or `rollback`. With `surge` it goes in two steps. The lab is reset afterwards."""
    try:
        with (
            FaultProxy(lab) as proxy,
            stand_in(provider, lab, **(CHOOSING.get(provider, {}) if surge else {})) as cloud,
            Census(lab) as census,
        ):
            yield Trial(lab, cloud, proxy, course, surge, census)
    finally:
        lab.reset()
    lab.raise_errors()
