# The swaps of every pool that Uniswap's V2 factory has made, and of no other contract with the same event.
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   chainmirror run pools-of-a-factory.yaml
name: factory-swaps
sources:
  created:
    type: dataset
    dataset_name: ethereum.raw_logs
    # Before the factory's first pool: one made earlier than this would be missed.
    start_at: 10000000
    address: "0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f"
    event: PairCreated(address indexed token0, address indexed token1, address pair, uint256 count)
  # With no address, this is the event of every contract.
  all_swaps:
    type: dataset
    dataset_name: ethereum.raw_logs
    start_at: 10000000
    event: >-
      Swap(address indexed sender, uint256 amount0In, uint256 amount1In,
      uint256 amount0Out, uint256 amount1Out, address indexed to)
transforms:
  # A pool is in this set from the block in which it was made.
  pools:
    type: dynamic_table
    backend_type: InMemory
    backend_entity_name: pools
    sql: SELECT pair FROM created
  swaps:
    type: sql
    sql: SELECT * FROM all_swaps WHERE dynamic_table_check('pools', address)
sinks:
  swaps_table:
    type: sqlite
    from: swaps
    path: swaps.db
    table: swaps
