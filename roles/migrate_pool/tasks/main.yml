---
- name: Plan
  ansible.builtin.import_role:
    name: bluegreen.nodepool.plan
    rolespec_validate: false

- name: Migrate
  ansible.builtin.import_tasks: batch.yml
