---
- name: Replace control-plane machines
  bluegreen.nodepool.gdc_control_plane:
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: nodepool_result
