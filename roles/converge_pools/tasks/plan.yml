---
- name: Compare the pools with their list
  bluegreen.nodepool.pool_convergence:
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  check_mode: true
  changed_when: ansible_check_mode and __nodepool_plan.todo | default([]) | length > 0
  register: __nodepool_plan

- name: Plan each migration
  bluegreen.nodepool.migration:
    phase: plan
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  loop: "{{ __nodepool_plan.migrations }}"
  loop_control:
    loop_var: __nodepool_options
    label: "{{ __nodepool_options.blue }}"
