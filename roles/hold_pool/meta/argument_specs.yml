---
argument_specs:
  main:
    short_description: Make a stopped migration safe
    description:
      - Re-attaches pods, makes blue schedulable and able to grow, and keeps both pools.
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
