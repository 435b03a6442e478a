# The swaps of every pool that Uniswap's V2 factory has made, and of no other contract with the same event.
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   chainmirror run pools-of-a-factory.yaml
name: factory-swaps
sources:
  logs:
    type: dataset
    dataset_name: ethereum.raw_logs
    # Before the factory's first pool: one made earlier than this would be missed.
    start_at: 10000000
transforms:
  pools:
    type: dynamic_table
    backend_type: InMemory
    backend_entity_name: pools
    # PairCreated. The pool's address is the first word of its data.
    sql: |
      SELECT '0x' || substr(data, 27, 40) AS pool
      FROM logs
      WHERE address = '0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f'
        AND topics LIKE '0x0d3648bd0f6ba80134a33ba9275ac585d9d315f0ad8355cddefde31afa28d0e9%'
  swaps:
    type: sql
    # The node is asked for these two topics alone.
    sql: |
      SELECT id, block_number, transaction_hash, address AS pool, data
      FROM logs
      WHERE topics LIKE '0xd78ad95fa46c994b6551d0da85fc275fe613ce37657fb8d5e3d130840159d822%'
        AND dynamic_table_check('pools', address)
sinks:
  swaps_table:
    type: sqlite
    from: swaps
    path: swaps.db
    table: swaps
