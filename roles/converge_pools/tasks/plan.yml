---
- name: Compare the pools with their list
  bluegreen.nodepool.pool_convergence:
    use_variables: true
  check_mode: true
  changed_when: ansible_check_mode and __nodepool_plan.todo | default([]) | length > 0
  register: __nodepool_plan

- name: Plan each migration
  bluegreen.nodepool.migration:
    phase: plan
    use_variables: true
  loop: "{{ __nodepool_plan.migrations }}"
  loop_control:
    loop_var: __nodepool_options
    label: "{{ __nodepool_options.blue }}"
  register: __nodepool_migration_plans
  vars: {__nodepool_fails_later: true}

- name: Stop at the blockers above
  ansible.builtin.fail:
    msg: "{{ __nodepool_briefs | join(' ') }}"
  vars:
    __nodepool_briefs: "{{ __nodepool_migration_plans.results | default([]) | selectattr('brief', 'defined') | map(attribute='brief') }}"
  when: __nodepool_briefs | length > 0
