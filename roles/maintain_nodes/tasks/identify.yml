---
# Two clusters may well have a node of the same name or address, but never of the same boot id.
- name: Read the machine's boot id
  ansible.builtin.raw: "{{ __nodepool_boot_id_command }}"
  delegate_to: "{{ __nodepool_machine.host }}"
  become: false
  loop: "{{ __nodepool_machines if __nodepool_reach | bool else [] }}"
  loop_control:
    loop_var: __nodepool_machine
    label: "{{ __nodepool_machine.name }}"
  check_mode: false
  changed_when: false
  failed_when: false
  ignore_unreachable: true
  register: __nodepool_boots

- name: Refuse a machine that does not answer, or is another
  ansible.builtin.fail:
    msg: >-
      The host {{ __nodepool_boot.__nodepool_machine.host }}
      {{ 'is not the machine of' if __nodepool_boot.rc | default(1) == 0 else 'cannot be reached for' }}
      node {{ __nodepool_boot.__nodepool_machine.name }}. Give that machine an inventory host with the node's name or
      address; or, if the tasks never log in to it, set nodepool_reach_machines to false.
  loop: "{{ __nodepool_boots.results | default([]) }}"
  loop_control:
    loop_var: __nodepool_boot
    label: "{{ __nodepool_boot.__nodepool_machine.name }}"
  when: __nodepool_boot.rc | default(1) != 0 or __nodepool_boot.__nodepool_machine.boot_id not in __nodepool_boot.stdout
