# Posts each new transfer of over a million USDC to your endpoint, signed, once 12 blocks have followed it:
#   [{"id": "log_0x…", "sender": "0x…", "recipient": "0x…", "amount": "2500000000000", "_gs_op": "i"}, …]
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-node
#   export HOOK_URL=http://localhost:3000/transfers
#   export HOOK_SECRET=whsec_$(openssl rand -base64 32)
#   chainmirror run large-transfers-to-a-webhook.yaml
name: large-transfers
apiVersion: 3
sources:
  usdc:
    type: dataset
    dataset_name: ethereum.erc20_transfers
    start_at: latest
    filter: address = '0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48'
transforms:
  large:
    primary_key: id
    sql: SELECT id, sender, recipient, amount FROM usdc WHERE amount > 1000000000000
sinks:
  alerts:
    type: webhook
    from: large
    url: ${HOOK_URL}
    signing_secret: ${HOOK_SECRET}
    confirmations: 12
