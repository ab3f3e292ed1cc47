---
major_changes:
  - >-
    With ``nodepool_surge``, a migration needs only a few spare nodes: green grows and blue shrinks in steps, and a
    rollback goes back the same way.
minor_changes:
  - >-
    A hand-over may have more than 40 batches.
