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

- name: Refuse machines that do not answer, or are others
  ansible.builtin.fail:
    msg: >-
      {{ __nodepool_problems | trim }} Each node needs an inventory host, of its name or address, that Ansible can log in to.
      If the tasks never log in to the machines, set nodepool_reach_machines to false.
  vars:
    __nodepool_problems: >-
      {% for boot in __nodepool_boots.results | default([]) %}{% set machine = boot.__nodepool_machine -%}
      {% if boot.rc | default(1) != 0 %}The host {{ machine.host }} cannot be reached for node {{ machine.name }}.
      {% elif machine.boot_id not in boot.stdout %}The host {{ machine.host }} is not the machine of node {{ machine.name }}.
      {% endif %}{% endfor %}
  # From ansible-core 2.19 on, a template with no output gives null.
  when: __nodepool_problems | default('', true) | trim | length > 0
