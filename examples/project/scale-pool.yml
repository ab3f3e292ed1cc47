---
- name: Run scale_pool
  ansible.builtin.import_playbook: bluegreen.nodepool.scale_pool
