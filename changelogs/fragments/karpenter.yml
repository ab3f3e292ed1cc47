minor_changes:
  - >-
    The provider ``karpenter`` migrates, resizes and deletes Karpenter's NodePools with no cloud credentials. The inventory
    plugin detects it, where it detected ``external`` before.
  - >-
    ``maintain_nodes`` refuses Karpenter's nodes, whose patches would not last, and points to a migration.
