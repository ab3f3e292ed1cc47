---
- name: Run the tasks of {{ __nodepool_hook }}
  ansible.builtin.include_tasks:
    file: "{{ __nodepool_file }}"
    apply:
      ignore_unreachable: "{{ __nodepool_dropped is defined }}"
      when: not __nodepool_dropped | default(false)
  # A loop of one, for the reason that guarded.yml gives.
  loop: ["{{ __nodepool_hook_file }}"]
  loop_control:
    loop_var: __nodepool_file

- name: Fail if a connection has dropped
  ansible.builtin.import_tasks: dropped.yml
