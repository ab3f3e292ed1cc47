---
- name: Prove that each host is its Node's machine
  ansible.builtin.import_tasks: kubeadm_check.yml
  vars:
    __nodepool_state: reset

- name: Run your own reset tasks
  ansible.builtin.include_tasks: "{{ __nodepool_own_file }}"
  # A loop of one, for the reason that guarded.yml gives.
  loop: ["{{ __nodepool_given.file }}"]
  loop_control:
    loop_var: __nodepool_own_file
  vars:
    machines: "{{ __nodepool_host_tasks.hosts }}"
  when: __nodepool_given.file | length > 0

- name: Reset with kubeadm
  when: __nodepool_given.file | length == 0
  block:
    - name: Reset the hosts
      bluegreen.nodepool.kubeadm_host:
        state: reset
        address: "{{ __nodepool_machine.address }}"
        name: "{{ __nodepool_machine.name }}"
        machine_id: "{{ __nodepool_machine.machine_id }}"
        system_uuid: "{{ __nodepool_machine.system_uuid }}"
        controller: "{{ __nodepool_given.controller }}"
        ca_certificates: "{{ __nodepool_given.ca_certificates }}"
        cri_socket: "{{ __nodepool_given.cri_socket }}"
      become: true
      delegate_to: "{{ __nodepool_machine.host }}"
      ignore_unreachable: true
      loop: "{{ __nodepool_host_tasks.hosts }}"
      loop_control:
        loop_var: __nodepool_machine
        label: "{{ __nodepool_machine.host }}"
      register: __nodepool_reached

    - name: Fail for hosts that cannot be reached
      ansible.builtin.import_tasks: unreachable.yml
