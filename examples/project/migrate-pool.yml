---
- name: Run migrate_pool
  ansible.builtin.import_playbook: bluegreen.nodepool.migrate_pool
