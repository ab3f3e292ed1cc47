---
requires_ansible: ">=2.18.0"
action_groups:
  nodepool:
    - cluster_info
    - drain_plan_info
    - dead_node
    - gdc_cluster
    - gdc_control_plane
    - gdc_maintenance
    - kubeadm_token
    - migration
    - node_drain
    - node_maintenance
    - node_pool
    - node_pool_info
    - pool_convergence
    - pool_scaling
    - wave_pause
