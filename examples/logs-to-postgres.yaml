# Every log of one contract (Wrapped Ether), from a given block on, into a table that is created if need be.
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   export CHAINMIRROR_SECRET_DATABASE=postgres://user:password@host:5432/database
#   chainmirror run logs-to-postgres.yaml
name: weth-logs
apiVersion: 3
sources:
  weth:
    type: dataset
    dataset_name: ethereum.raw_logs
    version: 1.0.0
    start_at: 22000000
    # The node applies this filter, so other contracts' history is not fetched.
    filter: address = '0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2'
sinks:
  database:
    type: postgres
    from: weth
    secret_name: DATABASE
    schema: public
    table: weth_logs
