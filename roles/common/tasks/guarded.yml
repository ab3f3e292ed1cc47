---
# A hook, or else the provider's tasks. Their failure is the migration's, and holds or rolls back like any other.
- name: Run tasks under the migration's guard
  block:
    - name: Run the tasks of {{ __nodepool_hook or 'the provider' }}
      ansible.builtin.include_tasks:
        file: "{{ __nodepool_file }}"
        apply:
          ignore_unreachable: "{{ __nodepool_dropped is defined }}"
          when: not __nodepool_dropped | default(false)
      # Unless its path is a loop's item, ansible-core 2.18 refuses an included file that imports another.
      loop: ["{{ __nodepool_hook_file if __nodepool_hook else __nodepool_host_tasks.tasks }}"]
      loop_control:
        loop_var: __nodepool_file

    - name: Fail if a connection has dropped
      ansible.builtin.import_tasks: dropped.yml
  rescue:
    - name: Report the failure
      ansible.builtin.include_tasks: failed.yml
      vars:
        __nodepool_reason: >-
          The task "{{ ansible_failed_task.name }}" of {{ __nodepool_hook or 'the provider' }} failed; its output is above.
