---
argument_specs:
  main:
    short_description: Go back to blue
    description:
      - Moves the workloads back without an outage, restores every recorded value, and deletes green if the migration created it.
      - Each option of M(bluegreen.nodepool.migration) is set by the variable C(nodepool_OPTION).
    options:
      nodepool_provider:
        description: >-
          Who runs the pools. Required.
          One of V(cluster_api), V(eks), V(external), V(gdc), V(gke), V(karpenter), V(kops), V(kubeadm), V(magnum) and V(ovh).
        type: raw
      nodepool_blue:
        description: The pool to replace.
        type: raw
      nodepool_green:
        description: The name of the new pool.
        type: raw
