---
major_changes:
  - >-
    With ``nodepool_surge``, a migration needs only a few spare nodes: green grows and blue shrinks in steps, and a
    rollback goes back the same way.
minor_changes:
  - >-
    ``nodepool_notify`` posts a migration's phases, waits and end to webhooks, and they are Kubernetes Events too. There
    is a hook ``on_failure``, and every hook gets ``nodepool_result.phase``.
  - >-
    ``nodepool_first``, ``nodepool_last``, ``nodepool_stop_after: canary`` and ``nodepool_gap_window`` say what moves
    when, and ``nodepool_only_green`` keeps other pools from taking the moved pods.
  - >-
    A hand-over may have more than 40 batches.
