---
- name: Fail for hosts that cannot be reached
  ansible.builtin.fail:
    msg: >-
      Cannot reach {{ __nodepool_lost | map(attribute='__nodepool_machine.host') | join(', ') }}:
      {{ __nodepool_lost[0].msg | default('') | trim }}
      Mend its connection and run the same command again. If the machine is dead, remove it with the module dead_node.
  vars:
    __nodepool_lost: "{{ __nodepool_reached.results | selectattr('unreachable', 'defined') | list }}"
  when: __nodepool_lost | length > 0
