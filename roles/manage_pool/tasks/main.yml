---
- name: Create, change or delete one pool
  ansible.builtin.import_role:
    name: bluegreen.nodepool.common
    tasks_from: node_pool.yml
    rolespec_validate: false
