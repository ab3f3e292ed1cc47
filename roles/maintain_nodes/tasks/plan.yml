---
- name: Run the hook before_plan
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: plan_hook}
  vars:
    __nodepool_hook: before_plan
  when: nodepool_hooks is defined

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

- name: Run the hook after_plan
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: plan_hook}
  vars:
    __nodepool_hook: after_plan
  when: nodepool_hooks is defined
