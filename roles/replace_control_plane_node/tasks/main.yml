---
- name: Replace control-plane machines
  bluegreen.nodepool.gdc_control_plane:
    use_variables: true
  register: nodepool_result
