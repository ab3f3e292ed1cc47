"""The method is in docs/chaos.md."""

import argparse
import sys
import time
import traceback
from functools import partial

from lab import Lab
from lab.standins import EVERY_STAND_IN

from chaos.cuts import SIDES, Cut
from chaos.trial import PLAYBOOKS, trial


class Campaign:
    def __init__(self, lab, provider, surge):
        self._trial = partial(trial, lab, provider, surge=surge)
        self._end_states = {}
        self._started = time.monotonic()
        self.failures, self.results = [], []

    def say(self, text):
        print(f"{time.monotonic() - self._started:6.0f}s {text}", flush=True)

    def cut_everywhere(self, course, stride):
        with self._trial(course) as plain:
            writes = plain.run_with_cuts().writes
            self._end_states[course] = plain.check()
        self.say(f"an uninterrupted {course} makes {len(writes)} writes: {'; '.join(map(str, writes))}")
        cuts = [Cut(side, write) for side in SIDES for write in writes]
        groups = [[Cut(side, write) for write in writes[start::stride]] for side in SIDES for start in range(stride)]
        missed = [cut for group in filter(None, groups) for cut in self._cut(course, group)]
        # A resumed run may have no need of a write that an uninterrupted one makes.
        missed = [cut for alone in missed for cut in self._cut(course, [alone])]
        # A few depend on timing: nodes that join at one moment share a write.
        (self.failures if len(missed) > len(cuts) / 10 else self.results).extend(
            f"{course}: no run came to the cut {cut}" for cut in missed
        )
        self.results.append(f"{course}: {len(writes)} writes, {len(cuts) - len(missed)} of {len(cuts)} cuts made")

    def retreat_everywhere(self):
        """Each cut needs a migration of its own. One before a write leaves what one after the write before does."""
        with self._trial("migration") as plain:
            writes = plain.run_with_cuts().writes
        cuts, made = [Cut("after", write) for write in writes], 0
        for cut in cuts:
            try:
                with self._trial("migration") as attempt:
                    made += attempt.retreat_from(cut)
                    attempt.check()
                self.say(f"ok: after the cut {cut}, a hold and a {attempt.course}")
            except (AssertionError, TimeoutError):
                self._fail(f"a hold and a rollback after the cut {cut}")
        self.results.append(f"retreat: {len(writes)} writes, {made} of {len(cuts)} cuts made")

    def _cut(self, course, cuts):
        """Return the cuts that no run came to."""
        try:
            with self._trial(course) as attempt:
                cutter = attempt.run_with_cuts(cuts, lambda cut: self.say(f"  killed {cut}"))
                attempt.check(self._end_states[course])
        except (AssertionError, TimeoutError):
            self._fail(f"{course} with the cuts {'; '.join(map(str, cuts))}")
            return []
        self.say(f"ok: a {course} with {len(cutter.made)} cuts ends as an uninterrupted one does")
        return sorted(cutter.pending)

    def weather(self, course, seed):
        try:
            with self._trial(course) as attempt:
                faults = attempt.run_in_weather(seed)
                attempt.check(self._end_states[course])
        except (AssertionError, TimeoutError):
            self._fail(f"{course} with the network faults of seed {seed}")
            return
        self.say(f"ok: seed {seed}: {', '.join(f'{count} x {fault}' for fault, count in sorted(faults.items()))}")
        self.results.append(f"{course} with seed {seed}: {faults.total()} network faults ridden out")

    def _fail(self, what):
        self.say(f"FAILED: {what}\n{traceback.format_exc(limit=0)}")
        self.failures.append(what)


def main():
    parser = argparse.ArgumentParser(prog="make chaos")
    parser.add_argument("provider", metavar="PROVIDER", choices=sorted(EVERY_STAND_IN))
    parser.add_argument("--stride", type=int, default=2, help="one migration is cut at every so many writes")
    parser.add_argument("--seeds", type=int, default=4, help="the number of runs on a bad network")
    parser.add_argument("--only", choices=[*PLAYBOOKS, "retreat"], help="leave out the others")
    parser.add_argument("--surge", action="store_true", help="migrate in two steps of one node")
    options = parser.parse_args()
    if options.stride < 1:
        parser.error("STRIDE must be 1 or more")
    courses = [course for course in PLAYBOOKS if options.only in (None, course)]
    with Lab(thrifty=True) as lab:
        campaign = Campaign(lab, options.provider, options.surge)
        if options.only == "retreat":
            campaign.retreat_everywhere()
        for course in courses:
            campaign.cut_everywhere(course, options.stride)
        for seed in range(options.seeds if courses else 0):
            campaign.weather(courses[seed % len(courses)], seed)
    print("", *campaign.results, *(f"FAILED: {failure}" for failure in campaign.failures), sep="\n")
    sys.exit(1 if campaign.failures else 0)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
