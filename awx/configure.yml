---
# Needs the awx.awx collection, and CONTROLLER_HOST with CONTROLLER_OAUTH_TOKEN in the environment.
- name: Configure AWX for node pools
  hosts: localhost
  gather_facts: false
  vars_files:
    - settings.yml
    - objects.yml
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

    - name: Create the project
      awx.awx.project:
        name: "{{ controller_prefix }} project"
        organization: "{{ controller_organization }}"
        scm_type: git
        scm_url: "{{ controller_scm_url }}"
        scm_branch: "{{ controller_scm_branch }}"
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
        ask_job_type_on_launch: true
        ask_diff_mode_on_launch: true
        survey_enabled: "{{ item.questions | length > 0 }}"
        survey_spec: "{{ survey if item.questions else omit }}"
        notification_templates_error: "{{ controller_notifications }}"
        # AWX counts a workflow whose failure was handled as a success, so the hold itself must tell.
        notification_templates_success: "{{ controller_notifications if item.notify_success is defined else [] }}"
      vars:
        survey:
          name: ""
          description: ""
          spec: "{{ item.questions | map('extract', questions) | list }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ controller_prefix }} replace a pool"
        description: Plan, approval, migrate and soak, approval, retire. Anything else ends in a hold.
        organization: "{{ controller_organization }}"
        allow_simultaneous: true
        ask_limit_on_launch: true
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ migration_questions | map('extract', questions) | list }}"
        notification_templates_approvals: "{{ controller_notifications }}"
        notification_templates_error: "{{ controller_notifications }}"
        workflow_nodes: "{{ workflow_nodes }}"
