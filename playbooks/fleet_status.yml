---
- name: Check the hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Show the fleet's pools, versions and unfinished work
  hosts: "{{ nodepool_hosts | default('clusters', true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Show the fleet's pools, versions and unfinished work
      ansible.builtin.import_role:
        name: bluegreen.nodepool.fleet_status
