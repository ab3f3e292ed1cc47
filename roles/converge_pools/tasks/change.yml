---
- name: Change the pools, up to the next migration
  bluegreen.nodepool.pool_convergence:
    planned: "{{ __nodepool_plan.steps }}"
    reason: "{{ __nodepool_job_failure | default(omit) }}"
    use_variables: true
  register: __nodepool_work

- name: Run tasks on the pool's hosts, then ask again
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: resume}
  vars:
    __nodepool_paused: {role: converge_pools, file: change, result: __nodepool_work}
  when: __nodepool_work.host_tasks is defined
