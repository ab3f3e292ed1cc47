---
- name: Change the pools, up to the next migration
  bluegreen.nodepool.pool_convergence:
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

- name: Go on
  ansible.builtin.include_tasks: run.yml
  vars:
    __nodepool_finished: "{{ __nodepool_work.host_tasks.hosts | default([]) }}"
  when: >-
    __nodepool_work.host_tasks is defined
    or (__nodepool_work.migrations | default([]) | length > 0
        and (nodepool_result.summary.state | default('') == 'finished' or nodepool_result.finished_before is defined))
