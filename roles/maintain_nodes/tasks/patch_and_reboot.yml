---
# What `nodepool_tasks: patch_and_reboot` runs on each drained machine. Copy it to make your own.
- name: Patch and reboot
  become: true
  block:
    # Facts would land on the cluster's host, so they are read from the result.
    - name: Find the package manager
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", pkg_mgr]
        filter: [ansible_pkg_mgr]
      delegate_facts: true
      register: __nodepool_system

    - name: Refuse a system that this file does not know
      ansible.builtin.assert:
        that: __nodepool_system.ansible_facts.ansible_pkg_mgr in ['apt', 'dnf', 'dnf5']
        fail_msg: patch_and_reboot knows apt and dnf. Set nodepool_tasks to a file of your own.
        quiet: true

    # Packages on hold stay as they are, and the kubelet should be one of them.
    - name: Upgrade with apt
      ansible.builtin.apt:
        update_cache: true
        upgrade: safe
        lock_timeout: 600
      when: __nodepool_system.ansible_facts.ansible_pkg_mgr == 'apt'

    - name: Upgrade with dnf
      ansible.builtin.dnf:
        name: "*"
        state: latest
        update_only: true
        exclude: [kubelet, kubeadm, kubectl]
      when: __nodepool_system.ansible_facts.ansible_pkg_mgr != 'apt'

    - name: Reboot
      ansible.builtin.reboot:
        reboot_timeout: 1800
