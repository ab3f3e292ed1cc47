"""The method is in docs/harm.md."""

import argparse
import contextlib
import queue
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from lab import Lab
from lab.runs import ROOT

from harm.cases import make_case
from harm.trial import Verdict, try_case

OUTPUT_LINES = 25


def show(verdict, verbose):
    case = verdict.case
    lines = [f"{'FAILED' if verdict.faults else 'ok'} seed {case.seed}: {case.job} {verdict.summary}"]
    lines[0] += f"{' (harmless)' * case.harmless}, {verdict.removed} machines removed, {verdict.seconds:.0f} s"
    if verdict.faults or verbose:
        lines += [f"  {case}", *(f"  consent {consent}" for consent in verdict.consents)]
        lines += [f"  ! {fault}" for fault in verdict.faults]
        lines += [f"    | {line}" for line in list(filter(None, verdict.output.splitlines()))[-OUTPUT_LINES:]]
    print("\n".join(lines), flush=True)


def work(seeds, verdicts, options):
    with Lab() as lab, contextlib.suppress(queue.Empty):
        while True:
            case = make_case(seeds.get_nowait())
            try:
                verdict = try_case(lab, case, options.checkout)
            except Exception as error:
                verdict = Verdict(case, "broke off", faults=[f"lab: {error!r:.200}"], output=traceback.format_exc())
            verdicts.append(verdict)
            show(verdict, options.verbose)


def main():
    parser = argparse.ArgumentParser(prog="make harm")
    parser.add_argument("--seeds", type=int, default=200, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--labs", type=int, default=1, help="control planes that work side by side")
    parser.add_argument("--checkout", type=Path, default=ROOT, help="another checkout of the product to try")
    parser.add_argument("--verbose", action="store_true", help="show the cluster and the output of passing seeds too")
    options = parser.parse_args()
    if min(options.seeds, options.labs) < 1:
        parser.error("SEEDS and LABS must be 1 or more")
    if not (options.checkout / "migrate-pool.yml").is_file():
        parser.error(f"{options.checkout} is no checkout of this collection")
    seeds, verdicts, started = queue.SimpleQueue(), [], time.monotonic()
    for seed in range(options.first, options.first + options.seeds):
        seeds.put(seed)
    count = min(options.labs, options.seeds)
    threads = [threading.Thread(target=work, args=(seeds, verdicts, options), daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print()
    for (job, summary), number in sorted(Counter((item.case.job, item.summary) for item in verdicts).items()):
        print(f"{number:>4} {job} {summary}")
    failed = sorted(verdict.case.seed for verdict in verdicts if verdict.faults)
    passed, seconds = len(verdicts) - len(failed), time.monotonic() - started
    print(f"{passed} of {options.seeds} seeds pass, in {seconds:.0f} s ({seconds / options.seeds:.1f} s a seed)")
    if failed:
        print("FAILED:", *failed)
    return passed != options.seeds


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
