---
- name: Plan the drain of each node
  bluegreen.nodepool.node_maintenance:
    use_variables: true
  check_mode: true
  changed_when: ansible_check_mode and __nodepool_plan.todo | default([]) | length > 0
  register: __nodepool_plan

- name: See that each machine can be reached
  ansible.builtin.import_tasks: identify.yml
  vars:
    __nodepool_machines: "{{ __nodepool_plan.planned_machines }}"
