---
- name: Run rollback_pool
  ansible.builtin.import_playbook: bluegreen.nodepool.rollback_pool
