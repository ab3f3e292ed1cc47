bugfixes:
  - A pod with no preStop hook leaves its Services before its eviction under a budget too. The budget grants the
    disruption first, and gets the pod back if it falls short meanwhile.
  - A connection that drops in a hook or in ``nodepool_tasks`` is a failure of those tasks, so the run holds, reopens the rest
    of a batch, and prints its table.
