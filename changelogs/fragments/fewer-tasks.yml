---
minor_changes:
  - A migration with no hooks leaves out the tasks that would only be skipped, so it and its ``--check`` end sooner.
  - A play loads the collection's code once, where each task of ``node_pool``, ``node_drain`` and others loaded it anew.
