---
argument_specs:
  main:
    short_description: Replace control-plane machines, one at a time
    description:
      - On Google Distributed Cloud, drains a machine, removes it, waits, adds its successor, and waits.
      - Each option of M(bluegreen.nodepool.gdc_control_plane) is set by the variable C(nodepool_OPTION).
    options:
      nodepool_replace:
        description: A map from each machine that goes to the one that comes. Required.
        type: raw
      nodepool_force_remove:
        description: Do not wait for a dead machine to be reset.
        type: raw
