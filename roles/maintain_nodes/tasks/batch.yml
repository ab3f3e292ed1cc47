---
- name: Drain the next batch
  ansible.builtin.import_tasks: drain.yml

- name: Maintain each of its machines
  ansible.builtin.include_tasks: machine.yml
  loop: "{{ __nodepool_work.machines }}"
  loop_control:
    loop_var: nodepool_node
    label: "{{ nodepool_node.name }}"
