---
minor_changes:
  - gdc_cluster - ``annotations`` sets or removes any annotation of the Cluster.
  - gdc_cluster - from release 1.16, ``avoidBuggyIPs`` and ``manualAssign`` of an address pool can change.
bugfixes:
  - >-
    Where a provider lists machines, a worker machine that maps to no pool, or a Ready Node of the leaving pool that maps
    to no machine, stops every removal.
  - kOps - on DigitalOcean a full pool looked empty, and was deleted undrained.
  - >-
    kOps - on GCE before 1.32.1, on Azure and on Scaleway, an update could take a group down to its ``minSize``,
    undrained. No consent lets that through now.
  - >-
    kOps - a deferred deletion of a target group or balancer no longer blocks the cluster. A balancer that was attached
    to blue outside kOps blocks its removal until green has it too.
  - >-
    kOps - empty lists, durations and quantities are compared as kOps stores them, Nodes are matched behind a tunnel, and
    neither a warm pool's hook nor a deleted group comes back as drift.
  - kubeadm - a machine that was handed over without a reboot kept its old pod bridge, so no pod could start on it.
  - >-
    Google Distributed Cloud - the plan blocks when a ``ClusterCIDRConfig`` or ``NetworkAttachmentDefinition`` selects
    only blue, the drain's taint is kept from Google's sync, and a failure of bmctl shows its cause and not the Cluster.
