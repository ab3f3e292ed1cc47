---
- name: Refuse hosts whose connection is the controller's
  bluegreen.nodepool.assert_remote:
  delegate_to: "{{ __nodepool_machine.host }}"
  loop: "{{ __nodepool_host_tasks.hosts }}"
  loop_control:
    loop_var: __nodepool_machine
    label: "{{ __nodepool_machine.host }}"

- name: Run the hand-over tasks
  ansible.builtin.include_tasks:
    file: "{{ __nodepool_machine.file }}"
    apply:
      delegate_to: "{{ machine.host }}"
  vars:
    machine: "{{ __nodepool_machine }}"
  # The path is part of the item, for the reason that guarded.yml gives.
  loop: "{{ __nodepool_host_tasks.hosts | map('combine', {'file': __nodepool_given.file}) | list }}"
  loop_control:
    loop_var: __nodepool_machine
    label: "{{ __nodepool_machine.host }}"
