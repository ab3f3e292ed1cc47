"""python -m judge CLUSTERS FIRST_SEED"""

import contextlib
import sys

from judge.clusters import make_case
from judge.court import Court, control_plane
from judge.score import disagreements, figures, rules_covered
from judge.trial import try_case


def main(clusters, first_seed):
    trials = []
    with control_plane() as plane, contextlib.closing(Court(plane)) as court:
        for seed in range(first_seed, first_seed + clusters):
            trials.append(try_case(court, make_case(seed)))
            for line in disagreements(trials[-1:]):
                print(line, flush=True)
            if len(trials) % 50 == 0:
                print(f"{len(trials)} of {clusters} clusters", flush=True)
    print(f"\n{clusters} clusters from seed {first_seed}, with {sum(len(trial.fits) for trial in trials)} workloads")
    print(*figures(trials), sep="\n")
    print("Faults caught:", ", ".join(f"{rule} {number}" for rule, number in sorted(rules_covered(trials).items())))
    return not all(figure.met for figure in figures(trials))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
