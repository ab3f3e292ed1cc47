---
# Every host, before any is touched. __nodepool_state says what they must be fit for.
- name: Refuse hosts whose connection is the controller's
  bluegreen.nodepool.assert_remote:
  delegate_to: "{{ __nodepool_machine.host }}"
  loop: "{{ __nodepool_host_tasks.hosts }}"
  loop_control: &each
    loop_var: __nodepool_machine
    label: "{{ __nodepool_machine.host }}"

- name: Check the hosts
  bluegreen.nodepool.kubeadm_host:
    state: "{{ 'identified' if __nodepool_given.file else __nodepool_state }}"
    address: "{{ __nodepool_machine.address }}"
    name: "{{ __nodepool_machine.name if __nodepool_state == 'reset' else omit }}"
    machine_id: "{{ __nodepool_machine.machine_id | default(omit) }}"
    system_uuid: "{{ __nodepool_machine.system_uuid | default(omit) }}"
    controller: "{{ __nodepool_given.controller }}"
    ca_certificates: "{{ __nodepool_given.ca_certificates }}"
    cri_socket: "{{ __nodepool_given.cri_socket }}"
    cluster_version: "{{ __nodepool_given.cluster_version | default(omit) }}"
    version: "{{ __nodepool_given.version | default(omit) }}"
    taken_names: "{{ __nodepool_given.taken_names | default(omit) }}"
  check_mode: true
  changed_when: false
  become: true
  delegate_to: "{{ __nodepool_machine.host }}"
  # A host that cannot be reached would otherwise end the cluster's play, with no hold.
  ignore_unreachable: true
  loop: "{{ __nodepool_host_tasks.hosts }}"
  loop_control: *each
  register: __nodepool_reached

- name: Fail for hosts that cannot be reached
  ansible.builtin.import_tasks: unreachable.yml
