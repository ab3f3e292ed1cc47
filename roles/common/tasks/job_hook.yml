---
# A hook of a shrink or of maintenance. The module that asked for it hears of its failure, and reopens the nodes.
- name: Run a hook under its job's guard
  block:
    - name: Run the hook
      ansible.builtin.include_tasks: hook_file.yml
      vars:
        __nodepool_hook: "{{ __nodepool_given.hook }}"
        nodepool_result: "{{ __nodepool_given | combine({'phase': __nodepool_given.hook.split('_') | last}) }}"
  rescue:
    - name: Report the failure
      ansible.builtin.include_role:
        name: bluegreen.nodepool.{{ __nodepool_paused.role }}
        tasks_from: "{{ __nodepool_paused.file }}"
      vars:
        __nodepool_job_failure: The task "{{ ansible_failed_task.name }}" of a hook failed; its output is above.
