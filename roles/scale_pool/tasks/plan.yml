---
- name: Plan the new size
  bluegreen.nodepool.pool_scaling:
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  check_mode: true
  changed_when: ansible_check_mode and __nodepool_plan.todo | default([]) | length > 0
  register: __nodepool_plan
