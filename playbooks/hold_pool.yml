---
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Make a stopped migration safe
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tasks:
    - name: Make a stopped migration safe
      ansible.builtin.import_role:
        name: bluegreen.nodepool.hold_pool
