---
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Replace control-plane machines
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: Replace control-plane machines
      ansible.builtin.import_role:
        name: bluegreen.nodepool.replace_control_plane_node
