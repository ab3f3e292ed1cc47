---
title: bluegreen.nodepool
changelog_filename_template: ../CHANGELOG.rst
changelog_filename_version_depth: 0
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
keep_fragments: true
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Release Summary
sections:
  - [breaking_changes, Upgrade Steps]
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
