---
# A hook, or else the provider's tasks. Their failure is the migration's, and holds or rolls back like any other.
- name: Run tasks under the migration's guard
  block:
    - name: Run the tasks of {{ __nodepool_hook or 'the provider' }}
      ansible.builtin.include_tasks: "{{ __nodepool_hook_file if __nodepool_hook else __nodepool_host_tasks.tasks }}"
  rescue:
    - name: Report the failure
      ansible.builtin.include_tasks: step.yml
      vars:
        __nodepool_reason: >-
          The task "{{ ansible_failed_task.name }}" of {{ __nodepool_hook or 'the provider' }} failed; its output is above.
