name: blocks
description: Each block's header
apiVersion: 3
status: ACTIVE
sources:
  blocks:
    type: dataset
    dataset_name: demo.blocks
    start_at: earliest
sinks:
  headers:
    type: sqlite
    from: blocks
    path: demo.db
    table: blocks
