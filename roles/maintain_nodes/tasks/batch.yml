---
- name: Drain the next batch
  bluegreen.nodepool.node_maintenance:
    phase: drain
    use_variables: true
  register: __nodepool_work

- name: Maintain each of its machines
  ansible.builtin.include_tasks: machine.yml
  loop: "{{ __nodepool_work.machines }}"
  loop_control:
    loop_var: nodepool_node
    label: "{{ nodepool_node.name }}"
