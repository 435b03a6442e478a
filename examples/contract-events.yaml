# Two events of one contract (Wrapped Ether), each in a table with a typed column for each parameter.
# To have such a file written from an ABI: chainmirror pipeline create NAME --abi FILE
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   export CHAINMIRROR_SECRET_DATABASE=postgres://user:password@host:5432/database
#   chainmirror run contract-events.yaml
name: weth-events
apiVersion: 3
sources:
  deposits:
    type: dataset
    dataset_name: ethereum.raw_logs
    start_at: latest
    address: "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"
    event: Deposit(address indexed dst, uint256 wad)
  withdrawals:
    type: dataset
    dataset_name: ethereum.raw_logs
    start_at: latest
    address: "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"
    event: Withdrawal(address indexed src, uint256 wad)
sinks:
  deposits_table:
    type: postgres
    from: deposits
    secret_name: DATABASE
    schema: weth
    table: deposits
  withdrawals_table:
    type: postgres
    from: withdrawals
    secret_name: DATABASE
    schema: weth
    table: withdrawals
