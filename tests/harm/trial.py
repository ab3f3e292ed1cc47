"""One seed from start to end: its cluster, its job, the pasting of consents, and the referee's word after each run."""

import contextlib
import json
import re
import time
from dataclasses import dataclass, field

from chaos.trial import QUICK
from lab.custom_owner import HerdOperator
from lab.runs import ROOT

from harm import shapes
from harm.cases import Case
from harm.jobs import BLUE, JOBS, provider_for
from harm.referee import Referee

MOST_PASTES = 2  # the plan on real nodes may find more than the first did
SETTINGS = QUICK | {"nodepool_endpoint_drain": "0", "nodepool_timeout": "2m"}
# With this consent a drain may wait for a person to delete a claim, and here nobody comes.
WITH_LOCAL_DATA = {"nodepool_timeout": "15s"}
WITH_A_CRASH = {"nodepool_soak": f"{shapes.CRASH_SECONDS + 6}s", "nodepool_timeout": "30s"}


@dataclass
class Verdict:
    case: Case
    outcome: str = "finished"  # or `refused`
    consents: list = field(default_factory=list)
    removed: int = 0
    faults: list = field(default_factory=list)
    output: str = ""  # of the last run
    seconds: float = 0.0

    @property
    def summary(self):
        return self.outcome + (" with consents" if self.consents else "")


class Trial:
    def __init__(self, lab, case, provider, referee, checkout):
        self.lab, self.case, self.provider = lab, case, provider
        self._referee, self._checkout = referee, checkout
        self.workloads = []
        self.verdict = Verdict(case)

    def nodes_of(self, pool):
        """In the order of their making, since names are random."""
        nodes = self.provider.pools()[pool].nodes
        return sorted(nodes, key=lambda name: [int(part) for part in self.lab.machines[name].address.split(".")])

    def arrive(self, apps, pool, nodes=None):
        nodes = nodes or self.nodes_of(pool)
        labels = self.lab.machines[nodes[0]].labels
        pool_label = {key: value for key, value in labels.items() if value == pool}
        site = shapes.Site(nodes, pool_label, f"node.kubernetes.io/instance-type={self.provider.large}")
        started = shapes.start(self.lab, apps, site)
        self.workloads += started
        self._referee.expect(started)

    def play(self):
        case, verdict = self.case, self.verdict
        self.provider.seed_pool(BLUE, case.nodes, labels=shapes.SHARED_LABEL)
        self.arrive(case.apps, BLUE)
        if not all(self._carry_out(command) for command in JOBS[case.job](self)):
            verdict.outcome = "refused"
        verdict.removed = len(self.lab.machines.ended)
        if case.harmless and not verdict.faults and (verdict.outcome != "finished" or not verdict.removed):
            verdict.faults.append("false alarm: a harmless cluster kept its machines")
        return verdict

    def _carry_out(self, command):
        verdict = self.verdict
        for pastes_left in range(MOST_PASTES if self.case.pastes and not self.case.harmless else 0, -1, -1):
            run = self._run(command)
            verdict.output = run.output
            verdict.faults += map(str, self._referee.harms(verdict.consents, succeeded=run.rc == 0))
            if broken := re.search(r"Traceback|Unexpected \w+", run.output):
                verdict.faults.append(f"crash: the output has {broken[0]!r}")
            offered = [consent for consent in printed_consents(run) if consent not in verdict.consents]
            if run.rc == 0 or verdict.faults or not (offered and pastes_left):
                break
            verdict.consents += offered
        return run.rc == 0

    def _run(self, command):
        variables = SETTINGS | command.variables
        if self.verdict.consents:
            variables["nodepool_allow"] = self.verdict.consents
        if any(consent.startswith("local_data") for consent in self.verdict.consents):
            variables |= WITH_LOCAL_DATA
        if any("crash-on-green" in app.traits for app in self.case.late) and "nodepool_stop_after" not in variables:
            variables |= WITH_A_CRASH
        if isinstance(command.work, list):
            return self.lab.tasks(command.work, variables=variables, cwd=self._checkout)
        return self.lab.playbook(command.work, variables, cwd=self._checkout)


def printed_consents(run):
    """What the failed tasks offer: `plan.allow`, or the line to paste."""
    offered = []
    results = (item for result in run.results for item in (result, *result.get("results", ())))
    for result in (result for result in results if result.get("failed") or "brief" in result):
        plan = result.get("plan")
        offered += plan.get("allow", []) if isinstance(plan, dict) else []
        for line in re.findall(r"allow: (\[.*\])", str(result.get("msg", ""))):
            offered += json.loads(line)
    return list(dict.fromkeys(offered))


def try_case(lab, case, checkout=ROOT):
    """`checkout` holds the product to try. The lab is reset afterwards."""
    started = time.monotonic()
    try:
        with contextlib.ExitStack() as stack:
            provider = stack.enter_context(provider_for(lab, case))
            if any(app.owner == "Herd" for app in case.everything):
                stack.enter_context(HerdOperator(lab))
            verdict = Trial(lab, case, provider, stack.enter_context(Referee(lab)), checkout).play()
    finally:
        lab.reset()
    lab.raise_errors()
    verdict.seconds = time.monotonic() - started
    return verdict
