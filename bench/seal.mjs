// Gives made-up blocks real hashes and roots, so that the benchmarks pay for proving them. For speed it borrows the
// program's own encoders, which the tests check against independent ones.
import { buildSync } from 'esbuild';

const { outputFiles } = buildSync({
  stdin: {
    contents: ['encodings', 'rlp', 'trie'].map((name) => `export * from './${name}.ts';`).join(''),
    resolveDir: `${import.meta.dirname}/../src/chain/proof`,
  },
  bundle: true,
  format: 'esm',
  platform: 'node',
  write: false,
});
const { hashOf, listRoot, writeHeader, writeReceipt, writeTransaction } = await import(
  `data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`
);

const zeros = (bytes) => `0x${'00'.repeat(bytes)}`;

export const transactionsRootOf = (transactions) =>
  listRoot(transactions.length, (rlp, index) => writeTransaction(rlp, { ...transactions[index] }));

/** A whole header, from its number, time, parent and transactions root. */
export function seal(fields, receipts) {
  const header = {
    ...{ sha3Uncles: zeros(32), miner: zeros(20), stateRoot: zeros(32), logsBloom: zeros(256), difficulty: '0x0' },
    ...{ gasLimit: '0x1c9c380', gasUsed: '0x0', extraData: '0x', mixHash: zeros(32), nonce: zeros(8) },
    receiptsRoot: listRoot(receipts.length, (rlp, index) => writeReceipt(rlp, receipts[index], false)),
    ...fields,
  };
  return { ...header, hash: hashOf((rlp) => writeHeader(rlp, header)) };
}
