---
major_changes:
  - >-
    ``node_pool`` and ``node_drain`` take the option ``migration``, which makes the task a phase of a migration with
    its record, lock, gates, hold and rollback. The roles are built so; ``examples/own-migration.yml`` shows a play of
    one's own.
minor_changes:
  - >-
    ``examples/split-pool.yml`` splits a pool with the plain modules, and can be run again.
  - >-
    ``provider``, ``stop_after`` and ``on_failure`` list their choices, and still take them in any case.
bugfixes:
  - >-
    A hand-over or a converge with many batches no longer nests an include for each.
