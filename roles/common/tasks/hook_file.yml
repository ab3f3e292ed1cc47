---
- name: Run the tasks of {{ __nodepool_hook }}
  ansible.builtin.include_tasks: "{{ __nodepool_file }}"
  # A loop of one, for the reason that guarded.yml gives.
  loop: ["{{ __nodepool_hook_file }}"]
  loop_control:
    loop_var: __nodepool_file
