---
minor_changes:
  - >-
    The plan estimates how long the drain and each gap will take, and names the workload that sets the pace.
