---
minor_changes:
  - >-
    The provider ``cluster_api`` migrates, scales and converges the MachineDeployments of Cluster API, in ``v1beta1``
    and ``v1beta2``, with or without a ClusterClass.
