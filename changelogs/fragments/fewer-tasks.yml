---
minor_changes:
  - A migration with no hooks leaves out the tasks that would only be skipped, so it and its ``--check`` end sooner.
