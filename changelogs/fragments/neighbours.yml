---
breaking_changes:
  - >-
    Longhorn's replicas and Rook's OSDs block the removal of their machines as ``local_data``, and so do their custom
    resources if they cannot be read. Apply ``rbac/nodepool.yml`` again on a cluster that has either.
  - >-
    The drain's taint is ``status-taint.cluster-autoscaler.kubernetes.io/nodepool-draining``, which the cluster
    autoscaler does not copy to its template for new nodes. ``nodepool.bluegreen/draining`` is still lifted. Add the new
    key wherever you tolerate or exclude the old one.
minor_changes:
  - A drain has Longhorn rebuild replicas on the nodes that stay, so that its default policy does not hold the drain.
  - An Argo Rollout's pods get a successor first.
  - A gate may have ``alerts``, and then fails while a Prometheus alert with those labels fires.
bugfixes:
  - >-
    A pod that AWS's load balancer targets is kept until that has dropped it, as on GKE, and a readiness gate that
    opened by timeout no longer counts.
  - A descheduler that runs as a Job or a bare pod blocks a drain too, and one with ``--dry-run`` does not.
