---
- name: Run converge_pools
  ansible.builtin.import_playbook: bluegreen.nodepool.converge_pools
