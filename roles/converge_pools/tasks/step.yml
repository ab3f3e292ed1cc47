---
- name: Change the pools
  ansible.builtin.import_tasks: change.yml

- name: Migrate
  ansible.builtin.include_role:
    name: bluegreen.nodepool.migrate_pool
    rolespec_validate: false
  vars:
    __nodepool_options: "{{ __nodepool_work.migrations[0] }}"
    # For hooks.
    nodepool_blue: "{{ __nodepool_options.blue }}"
    nodepool_green: "{{ __nodepool_options.green }}"
  when: __nodepool_work.migrations | default([]) | length > 0
