---
- name: Make a stopped migration safe
  ansible.builtin.import_role:
    name: bluegreen.nodepool.common
    rolespec_validate: false
  vars:
    __nodepool_phase: hold
