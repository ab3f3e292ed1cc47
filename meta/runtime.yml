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
plugin_routing:
  modules:
    dead_node: {action_plugin: bluegreen.nodepool.migration}
    drain_plan_info: {action_plugin: bluegreen.nodepool.migration}
    gdc_cluster: {action_plugin: bluegreen.nodepool.migration}
    gdc_control_plane: {action_plugin: bluegreen.nodepool.migration}
    gdc_maintenance: {action_plugin: bluegreen.nodepool.migration}
    kubeadm_token: {action_plugin: bluegreen.nodepool.migration}
    node_drain: {action_plugin: bluegreen.nodepool.migration}
    node_pool: {action_plugin: bluegreen.nodepool.migration}
    node_pool_info: {action_plugin: bluegreen.nodepool.migration}
    pool_convergence: {action_plugin: bluegreen.nodepool.migration}
    pool_scaling: {action_plugin: bluegreen.nodepool.migration}
    wave_pause: {action_plugin: bluegreen.nodepool.migration}
