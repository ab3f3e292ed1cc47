---
# A module has paused for tasks on hosts. __nodepool_paused names the role and the file that called it, and the
# variable with its result. This nests once for each pause of that one call, and there are only a few.
- name: Run the provider's tasks for a migration
  ansible.builtin.include_tasks: guarded.yml
  vars:
    __nodepool_hook: ""
    __nodepool_finished: []
  when: __nodepool_paused.guarded is defined

- name: Run the provider's tasks
  ansible.builtin.include_role:
    name: bluegreen.nodepool.common
    tasks_from: "{{ __nodepool_host_tasks.tasks }}"
  vars:
    __nodepool_finished: []
  when: __nodepool_paused.guarded is not defined

- name: Call the module again
  ansible.builtin.include_role:
    name: bluegreen.nodepool.{{ __nodepool_paused.role }}
    tasks_from: "{{ __nodepool_paused.file }}"
    rolespec_validate: false
  vars:
    __nodepool_finished: "{{ __nodepool_host_tasks.hosts | default([]) }}"
