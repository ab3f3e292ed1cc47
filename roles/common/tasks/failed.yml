---
- name: Fail the migration
  bluegreen.nodepool.migration:
    phase: "{{ __nodepool_phase }}"
    reason: "{{ __nodepool_reason }}"
    use_variables: true
  register: nodepool_result

# Only a rollback that needs tasks on hosts comes this far.
- name: Run tasks on the pool's hosts, then go on with the rollback
  ansible.builtin.include_tasks: resume.yml
  vars:
    __nodepool_paused: {role: common, file: failed, result: nodepool_result, guarded: true}
  when: nodepool_result.host_tasks is defined
