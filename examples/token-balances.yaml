# Each holder's balance of one token, exact to 256 bits and undone on a reorg. A holder whose balance is zero has no row.
#
#   export CHAINMIRROR_RPC_BASE=https://your-node
#   export CHAINMIRROR_SECRET_DATABASE=postgres://user:password@host:5432/database
#   chainmirror run token-balances.yaml
name: usdc-balances
apiVersion: 3
sources:
  usdc:
    type: dataset
    dataset_name: base.erc20_transfers
    version: 1.0.0
    # A balance needs every transfer since the token was deployed.
    start_at: earliest
    filter: address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'
transforms:
  changes:
    type: sql
    primary_key: id
    sql: |
      SELECT id || '_in' AS id, address AS token, recipient AS holder, amount AS change FROM usdc
      UNION ALL
      SELECT id || '_out' AS id, address AS token, sender AS holder, -amount AS change FROM usdc
  balances:
    type: sql
    primary_key: token, holder
    sql: |
      SELECT token, holder, sum(change) AS balance
      FROM changes
      WHERE holder <> '0x0000000000000000000000000000000000000000'
      GROUP BY token, holder
      HAVING sum(change) <> 0
sinks:
  database:
    type: postgres
    from: balances
    secret_name: DATABASE
    schema: public
    table: balances
