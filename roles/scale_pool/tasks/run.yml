---
- name: Change the size
  bluegreen.nodepool.pool_scaling:
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: __nodepool_work

- name: Run the provider's tasks
  ansible.builtin.include_role:
    name: bluegreen.nodepool.common
    tasks_from: "{{ __nodepool_host_tasks.tasks }}"
    rolespec_validate: false
  vars:
    __nodepool_host_tasks: "{{ __nodepool_work.host_tasks }}"
    __nodepool_finished: []
  when: __nodepool_work.host_tasks is defined

- name: Go on
  ansible.builtin.include_tasks: run.yml
  vars:
    __nodepool_finished: "{{ __nodepool_work.host_tasks.hosts | default([]) }}"
  when: __nodepool_work.host_tasks is defined
