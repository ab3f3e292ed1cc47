---
argument_specs:
  main:
    short_description: Grow a pool, or shrink it without killing a pod
    description:
      - A shrink drains the very nodes that will go.
      - Each option of M(bluegreen.nodepool.pool_scaling) is set by the variable C(nodepool_OPTION).
    options: &options
      nodepool_pool:
        description: The pool. Required.
        type: raw
      nodepool_size:
        description: The total number of nodes that it should have. Required.
        type: raw
      nodepool_window:
        description: When work may start, such as C(Sat 22:00-04:00 Europe/Paris). By default always.
        type: raw
  plan:
    short_description: Only the plan, as the playbook runs it on every cluster first
    options: *options
