---
- name: Run the provider's tasks
  ansible.builtin.include_tasks: guarded.yml
  vars:
    __nodepool_hook: ""
    __nodepool_host_tasks: "{{ nodepool_result.host_tasks }}"
    __nodepool_finished: []

- name: Go on with the phase
  ansible.builtin.include_tasks: step.yml
  vars:
    __nodepool_finished: "{{ nodepool_result.host_tasks.hosts | default([]) }}"
