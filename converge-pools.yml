---
- name: Bring each cluster to the pools that its variables list
  ansible.builtin.import_playbook: playbooks/converge_pools.yml
