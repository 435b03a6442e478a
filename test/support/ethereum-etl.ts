import { readFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';

/** The rows of one of ethereum-etl's output files. Numbers stay text, so that none is rounded. */
export async function readEtlFile(path) {
  const content = readFileSync(path, 'utf8').trim();
  if (content === '') return [];
  if (path.endsWith('.json')) {
    return content.split('\n').map((line) => JSON.parse(line.replace(/(?<=": )[\d.]+(?=[,}])/g, '"$&"')));
  }
  const instance = await DuckDBInstance.create();
  try {
    const connection = await instance.connect();
    const result = await connection.runAndReadAll('FROM read_csv($1, header = true, all_varchar = true)', [path]);
    connection.closeSync();
    return result.getRowObjects();
  } finally {
    instance.closeSync();
  }
}

const toCamel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const toNodeValue = (value) =>
  typeof value === 'string' && /^\d+$/.test(value) ? `0x${BigInt(value).toString(16)}` : value;
const toNodeObject = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [toCamel(name), toNodeValue(value)]));

/** A node's replies, made from the blocks, transactions and logs that ethereum-etl wrote into a folder. */
export async function recordingsFromEtl(folder) {
  const read = async (kind) => (await readEtlFile(`${folder}/expected_${kind}.json`)).map(toNodeObject);
  const [blocks, transactions, logs] = await Promise.all(['blocks', 'transactions', 'logs'].map(read));
  return blocks.map((block) => {
    const own = transactions.filter(({ blockHash }) => blockHash === block.hash);
    return {
      // These lack fields that proof needs, which on Ethereum's id would be a fault.
      chainId: 7,
      block: {
        ...block,
        transactions: own.map((item) => ({
          ...item,
          from: item.fromAddress,
          to: item.toAddress,
          type: item.transactionType,
        })),
      },
      receipts: own.map((item) => ({
        blockHash: block.hash,
        transactionHash: item.hash,
        transactionIndex: item.transactionIndex,
        cumulativeGasUsed: item.receiptCumulativeGasUsed,
        gasUsed: item.receiptGasUsed,
        contractAddress: item.receiptContractAddress,
        status: item.receiptStatus,
        effectiveGasPrice: item.receiptEffectiveGasPrice,
        logs: logs.filter(({ transactionHash }) => transactionHash === item.hash),
      })),
    };
  });
}
