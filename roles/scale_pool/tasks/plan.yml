---
- name: Plan the new size
  bluegreen.nodepool.pool_scaling:
    use_variables: true
  check_mode: true
  changed_when: ansible_check_mode and __nodepool_plan.todo | default([]) | length > 0
  register: __nodepool_plan
