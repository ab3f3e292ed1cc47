"""What a client saw."""

import itertools
import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    answers: list = field(default_factory=list)  # when each success came
    errors: Counter = field(default_factory=Counter)
    lost: int | None = None  # acknowledged writes that could not be read back

    def succeed(self):
        self.answers.append(time.monotonic())

    def fail(self, reason):
        self.errors[reason] += 1

    def end(self):
        self.ended = time.monotonic()

    @property
    def failed(self):
        return self.errors.total()

    @property
    def requests(self):
        return len(self.answers) + self.failed

    @property
    def longest_gap(self):
        """The longest time under load without a success."""
        moments = [self.started, *(moment for moment in self.answers if moment < self.ended), self.ended]
        return max(later - earlier for earlier, later in itertools.pairwise(moments))
