---
argument_specs:
  main:
    short_description: Show a fleet's pools, versions and unfinished work
    description:
      - It writes nothing to any cluster, and one that cannot be read is a row of the table.
    options:
      nodepool_report_dir:
        description: Where to write the table as a page and as JSON.
        type: raw
