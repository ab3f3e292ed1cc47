---
minor_changes:
  - >-
    The plan estimates how long the drain and each gap will take, and names the workload that sets the pace.
  - >-
    With the right to create pods, a drain pulls the images of workloads that get no successor before it evicts them. An
    image that the new nodes cannot pull or run stops it before the gap. ``nodepool_pull_nodes: 0`` turns this off.
