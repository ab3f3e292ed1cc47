---
# Needs the awx.awx collection, and CONTROLLER_HOST with CONTROLLER_OAUTH_TOKEN in the environment.
# Behind the gateway of Ansible Automation Platform 2.5, also CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX=/api/controller/.
- name: Configure AWX for node pools
  hosts: localhost
  gather_facts: false
  vars_files:
    - settings.yml
    - objects.yml
  vars:
    survey:
      name: ""
      description: ""
      spec: >-
        {{ [{'type': 'text', 'required': false}] | product(item.questions | map('extract', questions)) | map('combine') | list }}
  tasks:
    - name: Check the settings
      ansible.builtin.assert:
        that: lookup('ansible.builtin.vars', item, default='') | length > 0
        fail_msg: "{{ item }} is not set. awx/settings.yml says what it means."
        quiet: true
      loop: [controller_scm_url, controller_image, controller_inventory]

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ controller_prefix }} environment"
        image: "{{ controller_image }}"
        organization: "{{ controller_organization }}"

    - name: Create the credential types
      awx.awx.credential_type:
        name: "{{ controller_prefix }} {{ item.name }}"
        description: "{{ item.description }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ credential_types }}"
      loop_control:
        label: "{{ item.name }}"

    # With no update on launch, so that a plan and the job after its approval run the same commit.
    - name: Create the project
      awx.awx.project:
        name: "{{ controller_prefix }} project"
        organization: "{{ controller_organization }}"
        scm_type: git
        scm_url: "{{ controller_scm_url }}"
        scm_branch: "{{ controller_scm_branch }}"
        scm_update_on_launch: false
        credential: "{{ controller_scm_credential | default(omit, true) }}"

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ controller_prefix }} {{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ controller_organization }}"
        project: "{{ controller_prefix }} project"
        playbook: "{{ item.playbook }}"
        inventory: "{{ controller_inventory }}"
        execution_environment: "{{ controller_prefix }} environment"
        credentials: "{{ controller_credentials | default(omit, true) }}"
        extra_vars: "{{ item.extra_vars | default(omit) }}"
        forks: 20
        # Each cluster has its own lock.
        allow_simultaneous: true
        ask_limit_on_launch: true
        ask_credential_on_launch: true
        # AWX takes a schedule's variables only from a template that asks for them.
        ask_variables_on_launch: "{{ item.name == 'drift' }}"
        ask_job_slice_count_on_launch: "{{ item.slices is defined }}"
        ask_job_type_on_launch: true
        ask_diff_mode_on_launch: true
        survey_enabled: "{{ item.questions | length > 0 }}"
        survey_spec: "{{ survey if item.questions else omit }}"
        notification_templates_error: "{{ controller_notifications }}"
        # AWX counts a workflow whose failure was handled as a success, so the hold itself must tell.
        notification_templates_success: "{{ controller_notifications if item.notify_success is defined else [] }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflows
      awx.awx.workflow_job_template:
        name: "{{ controller_prefix }} {{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ controller_organization }}"
        # So that a missing limit is refused by the plan, and not after its approval.
        extra_vars: {nodepool_require_limit: true}
        allow_simultaneous: true
        ask_limit_on_launch: true
        survey_enabled: true
        survey_spec: "{{ survey }}"
        notification_templates_approvals: "{{ controller_notifications }}"
        notification_templates_error: "{{ controller_notifications }}"
        workflow_nodes: "{{ lookup('ansible.builtin.template', 'workflow_nodes.yml.j2') | from_yaml }}"
      loop: "{{ workflows }}"
      when: controller_waves | length > 0 or item.steps | selectattr('each_wave', 'defined') | list | length == 0
      loop_control:
        label: "{{ item.name }}"

    - name: Schedule the drift report
      awx.awx.schedule:
        name: "{{ controller_prefix }} drift report"
        unified_job_template: "{{ controller_prefix }} drift"
        rrule: "{{ controller_drift_schedule }}"
        job_slice_count: "{{ controller_slices | int }}"
        # The job's failure is what notifies.
        extra_data: {nodepool_fail_on: [drift, attention]}
      when: controller_drift_schedule | length > 0

    - name: Fill the inventory from a kubeconfig
      awx.awx.inventory_source:
        name: "{{ controller_prefix }} clusters"
        organization: "{{ controller_organization }}"
        inventory: "{{ controller_inventory }}"
        source: scm
        source_project: "{{ controller_prefix }} project"
        source_path: "{{ controller_inventory_source }}"
        credential: "{{ controller_inventory_credential | default(omit, true) }}"
        execution_environment: "{{ controller_prefix }} environment"
        overwrite: true
        overwrite_vars: true
        update_on_launch: true
      when: controller_inventory_source | length > 0
