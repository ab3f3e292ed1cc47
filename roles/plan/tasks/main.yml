---
- name: Say what a migration would do, and what blocks it
  ansible.builtin.import_role:
    name: bluegreen.nodepool.common
    rolespec_validate: false
  vars:
    __nodepool_phase: plan
