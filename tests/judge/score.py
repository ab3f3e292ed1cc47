"""The figures of a set of trials, and the targets that they must meet."""

from collections import Counter
from dataclasses import dataclass

_SELECTOR = ("node affinity/selector",)
# What the scheduler says when each rule refuses a node.
WORDS = {
    "pinned": _SELECTOR,
    "node_selector": _SELECTOR,
    "node_name": _SELECTOR,
    "architecture": _SELECTOR,
    "taint": ("untolerated taint",),
    "volume_zone": ("volume zone", "PersistentVolume's node affinity", "volume node affinity"),
    "volume_limit": ("max volume count",),
    "host_port": ("free ports",),
    "pod_affinity": ("pod affinity rules",),
    "pod_anti_affinity": ("anti-affinity rules",),
    "topology_spread": ("topology spread constraints",),
    "resources": ("Insufficient", "Too many pods"),
}


def names_the_right_rule(trial):
    """The scheduler's own message bears the rule out, and it is the rule of the fault if one was put in."""
    said = " ".join(trial.pending.values())
    borne_out = {rule for rule in trial.blockers.values() if any(words in said for words in WORDS.get(rule, ()))}
    return trial.case.rule in borne_out if trial.case.rule else bool(borne_out)


def _said_to_fit(trial):
    return {app for app in trial.pending if trial.fits[app] == "fits"}


@dataclass
class Figure:
    name: str
    trials: list
    out_of: int
    target: str = ""
    met: bool = True

    def __str__(self):
        share = f"{len(self.trials)} of {self.out_of} ({len(self.trials) / max(self.out_of, 1):.1%})"
        return f"{self.name:<58}{share:<22}{self.target}{'' if self.met else '  MISSED'}"


def figures(trials):
    pending = [trial for trial in trials if trial.pending]
    feasible = [trial for trial in trials if not trial.pending]
    false_fits = [trial for trial in trials if _said_to_fit(trial) - trial.lacked_room]
    wrongly = [trial for trial in feasible if trial.blockers]
    faulty = [trial for trial in pending if trial.case.fault]
    caught = list(filter(names_the_right_rule, faulty))
    unknown = [trial for trial in trials if not trial.blockers and "unknown" in trial.fits.values()]
    packing = [trial for trial in pending if not trial.blockers and trial.lacked_room]
    unwarned = [trial for trial in packing if "unknown" not in trial.fits.values()]
    total, seldom = len(trials), len(wrongly) < 0.02 * len(feasible)
    return [
        Figure('"Fits", then Pending by a rule other than room', false_fits, total, "none", not false_fits),
        Figure("Everything was placed, but the plan blocked", wrongly, len(feasible), "under 2%", seldom),
        Figure(
            "Infeasible by a fault, and blocked with the right rule",
            caught,
            len(faulty),
            "95% or more",
            len(caught) >= 0.95 * len(faulty),
        ),
        Figure(
            "Any pod Pending, and blocked with the right rule",
            list(filter(names_the_right_rule, pending)),
            len(pending),
        ),
        Figure('Not blocked, with an "unknown"', unknown, total, "under 5%", len(unknown) < 0.05 * total),
        Figure("Packing order: not blocked, then a pod found no room", packing, total),
        Figure('The same, with no "unknown" to warn of it', unwarned, total),
    ]


def disagreements(trials):
    for trial in trials:
        missed = trial.pending and not names_the_right_rule(trial)
        if missed or _said_to_fit(trial) - trial.lacked_room or (trial.blockers and not trial.pending):
            said = {app: message.partition(". ")[0] for app, message in trial.pending.items()}
            yield f"seed {trial.case.seed} ({trial.case.fault}): plan {trial.fits} {trial.blockers}, scheduler {said}"


def rules_covered(trials):
    return Counter(trial.case.rule for trial in trials if trial.case.rule and names_the_right_rule(trial))
