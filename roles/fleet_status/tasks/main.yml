---
- name: Read the cluster
  bluegreen.nodepool.cluster_info:
    api_outage: 10s
    use_variables: true
  failed_when: false
  register: __nodepool_status

- name: Show the fleet  # noqa: run-once[task]
  bluegreen.nodepool.fleet:
    step: status
  run_once: true
  register: __nodepool_report

- name: Pass the status on as an artifact  # noqa: run-once[task]
  ansible.builtin.set_stats:
    data: "{{ {__nodepool_report.artifact: __nodepool_report.clusters} }}"
    aggregate: false
  run_once: true

- name: Fail as nodepool_fail_on asks
  ansible.builtin.fail:
    msg: "{{ __nodepool_report.failures[inventory_hostname] }}"
  when: inventory_hostname in __nodepool_report.failures
