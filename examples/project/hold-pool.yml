---
- name: Run hold_pool
  ansible.builtin.import_playbook: bluegreen.nodepool.hold_pool
