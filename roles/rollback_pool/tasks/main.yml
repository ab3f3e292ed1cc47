---
- name: Go back to blue
  ansible.builtin.import_role:
    name: bluegreen.nodepool.common
    rolespec_validate: false
  vars:
    __nodepool_phase: rollback
