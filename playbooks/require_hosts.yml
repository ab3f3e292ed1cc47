---
# Ansible only warns when a play matches no host, and a job that did nothing would pass.
- name: Check the hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse an inventory with no cluster
      ansible.builtin.fail:
        msg: >-
          No inventory host matches {{ __nodepool_pattern }}. Pass an inventory with -i that has one host for each
          cluster in the group clusters, or set nodepool_hosts to your own pattern. If Ansible could not parse an INI
          inventory, save it without a byte order mark.
      vars:
        __nodepool_pattern: "{{ nodepool_hosts | default('clusters', true) }}"
      when:
        - __nodepool_pattern != 'localhost'
        - query('ansible.builtin.inventory_hostnames', __nodepool_pattern) | length == 0
