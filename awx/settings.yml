---
# Override these with -e @FILE. Those without a value here are required:
#   controller_scm_url    the Git URL of your checkout of this collection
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
controller_prefix: "Node pools:"
