---
- name: Drain the next batch
  bluegreen.nodepool.node_maintenance:
    phase: drain
    planned: "{{ __nodepool_plan.steps }}"
    reason: "{{ __nodepool_job_failure | default(omit) }}"
    use_variables: true
  register: __nodepool_work

- name: Run a hook, then ask again
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: resume}
  vars:
    __nodepool_paused: {role: maintain_nodes, file: drain, result: __nodepool_work}
  when: __nodepool_work.host_tasks is defined
