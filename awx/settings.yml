---
# Override these with -e @FILE. Those without a value here are required:
#   controller_scm_url    the Git URL of your project, such as a copy of examples/project, or of this collection
#   controller_image      the image built from execution-environment.yml
#   controller_inventory  the inventory whose group `clusters` has one host a cluster
controller_organization: Default
controller_scm_branch: main
controller_scm_credential: ""
# Credentials for every template, by name. Create them after the first run, which makes their types.
controller_credentials: []
# Notification templates, by name. They hear of approvals, failures and holds.
controller_notifications: []
controller_approval_seconds: 86400
# When the drift report runs; empty for never. Weekdays at six:
#   DTSTART:20270101T060000Z RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO,TU,WE,TH,FR
controller_drift_schedule: ""
# Every nodepool_wave that the inventory uses, such as [0, 1, 2]. With any, there is a workflow that chains them.
controller_waves: []
# The number of slices for that workflow's jobs, and for the scheduled drift report.
controller_slices: 1
# A path in the project that fills the inventory, such as inventory/production.clusters.yml, and its Kubeconfig credential.
controller_inventory_source: ""
controller_inventory_credential: ""
controller_prefix: "Node pools:"
