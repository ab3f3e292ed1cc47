---
- name: Bring each cluster to the pools that its variables list
  ansible.builtin.import_playbook: in_waves.yml
  vars:
    __nodepool_job: converge_pools
