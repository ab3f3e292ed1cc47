---
minor_changes:
  - >-
    AWX jobs may be sliced. ``nodepool_only_wave`` limits a fleet's job to one wave, and ``controller_waves`` makes a
    workflow that chains the waves.
  - >-
    HTML reports stay under 5 MB, and count what they leave to the JSON.
  - >-
    The plan's CPU time grows in line with the cluster, and it takes less than half the memory.
breaking_changes:
  - >-
    A sliced AWX job refuses to converge, scale or maintain without ``nodepool_only_wave``, since no slice sees
    another's canary. A slice's artifact is ``nodepool_fleet_ID``, so that AWX keeps them all.
