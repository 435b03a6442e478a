# Each new transfer of Wrapped Ether, with a price from your own service. It is posted
#   [{"amount": "1500000000000000000", "block_timestamp": 1738324800}, …]
# and answers, in the same order,
#   [{"usd": 4875.15}, …]
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   export PRICES_URL=http://localhost:3000/prices
#   chainmirror run enrich-with-a-handler.yaml
name: priced-transfers
apiVersion: 3
sources:
  weth:
    type: dataset
    dataset_name: ethereum.erc20_transfers
    start_at: latest
    filter: address = '0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2'
transforms:
  priced:
    type: handler
    from: weth
    url: ${PRICES_URL}
    primary_key: id
    payload_columns: [amount, block_timestamp]
    schema_override:
      usd: decimal(20,2)
sinks:
  transfers:
    type: sqlite
    from: priced
    path: transfers.db
