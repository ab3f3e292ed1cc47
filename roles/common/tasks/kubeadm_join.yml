---
- name: See that every host can join
  ansible.builtin.import_tasks: kubeadm_check.yml
  vars:
    __nodepool_state: joined

- name: Run your own join tasks
  ansible.builtin.include_tasks: "{{ __nodepool_own_file }}"
  # A loop of one, for the reason that guarded.yml gives.
  loop: ["{{ __nodepool_given.file }}"]
  loop_control:
    loop_var: __nodepool_own_file
  vars:
    machines: "{{ __nodepool_host_tasks.hosts }}"
    pool:
      name: "{{ __nodepool_given.pool }}"
      labels: "{{ __nodepool_given.labels }}"
      taints: "{{ __nodepool_given.taints }}"
  when: __nodepool_given.file | length > 0

- name: Join with kubeadm
  when: __nodepool_given.file | length == 0
  block:
    - name: Mint a join token
      bluegreen.nodepool.kubeadm_token:
        use_variables: true
      register: __nodepool_join
      no_log: true
      failed_when: false

    - name: Say why there is no token
      ansible.builtin.fail:
        msg: "{{ __nodepool_join.msg }}"
      when: __nodepool_join.token is not defined

    # A loop takes one host at a time. So all but the first start in the background, and the next task, which runs
    # under the same lock on each host, finds them joined, waits for them, or tries again and shows why they fail.
    - name: Start the joins
      bluegreen.nodepool.kubeadm_host: &join
        state: joined
        address: "{{ __nodepool_machine.address }}"
        controller: "{{ __nodepool_given.controller }}"
        ca_certificates: "{{ __nodepool_given.ca_certificates }}"
        cri_socket: "{{ __nodepool_given.cri_socket }}"
        endpoint: "{{ __nodepool_join.endpoint }}"
        token: "{{ __nodepool_join.token }}"
        ca_hashes: "{{ __nodepool_join.ca_hashes }}"
        labels: "{{ __nodepool_given.labels }}"
        taints: "{{ __nodepool_given.taints }}"
        kubelet_args: "{{ __nodepool_given.kubelet_args }}"
        ignore_preflight_errors: "{{ __nodepool_given.ignore_preflight_errors }}"
        wait: "{{ __nodepool_wait }}"
      vars:
        __nodepool_wait: false
        # Without it Ansible copies the module to the host as a file, with the token in it.
        ansible_pipelining: true
      become: true
      delegate_to: "{{ __nodepool_machine.host }}"
      ignore_unreachable: true
      loop: "{{ __nodepool_host_tasks.hosts[1:] }}"
      loop_control: &each
        loop_var: __nodepool_machine
        label: "{{ __nodepool_machine.host }}"

    - name: Join the hosts
      bluegreen.nodepool.kubeadm_host: *join
      vars:
        __nodepool_wait: true
        ansible_pipelining: true
      become: true
      delegate_to: "{{ __nodepool_machine.host }}"
      ignore_unreachable: true
      loop: "{{ __nodepool_host_tasks.hosts }}"
      loop_control: *each
      register: __nodepool_reached

    - name: Fail for hosts that cannot be reached
      ansible.builtin.import_tasks: unreachable.yml
  always:
    - name: Revoke the join token
      bluegreen.nodepool.kubeadm_token:
        state: absent
        use_variables: true
