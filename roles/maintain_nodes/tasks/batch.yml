---
- name: Drain the next batch
  bluegreen.nodepool.node_maintenance:
    phase: drain
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: __nodepool_work

- name: Maintain each of its machines
  ansible.builtin.include_tasks: machine.yml
  loop: "{{ __nodepool_work.machines }}"
  loop_control:
    loop_var: nodepool_node
    label: "{{ nodepool_node.name }}"
