import { critical } from '../base/errors.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { DATASETS, findDataset, namesOf } from '../datasets/datasets.ts';
import { shown } from './redact.ts';
import { didYouMean } from './values.ts';

const NOT_EVM =
  /^(?:solana|stellar|near|sui|starknet|fogo|bitcoin|arweave|aptos|movement|hypercore|beacon)(?:_(?:main|test|dev)net)?$/;

/** Windows has no folder of these names. */
const DEVICE_NAME = /^(?:con|prn|aux|nul|com\d|lpt\d)$/;

const FROM_LOGS = 'Read raw_logs, and name an event and its ABI, or decode them with _gs_log_decode.';

/** Goldsky's other datasets, each with what comes nearest. */
const NOT_OFFERED = new Map([
  ['decoded_traces', 'Read raw_traces, and decode them with _gs_tx_decode.'],
  ['decoded_logs', FROM_LOGS],
  ['balances', 'Sum erc20_transfers with GROUP BY, as examples/token-balances.yaml does.'],
  ['transactions', 'Did you mean receipt_transactions?'],
]);

/** Reads `<chain>.<dataset>` into the own names of both. */
export function parseDatasetName(typed: string): { chain: string; dataset: string } {
  const [chain = '', ...rest] = typed.trim().toLowerCase().split('.');
  if (chain === '' || rest.length === 0 || typed.includes('://')) {
    throw critical(`${shown(typed)} is not of the form <chain>.<dataset>`, {
      hint: 'Write, for example, ethereum.raw_logs. The endpoint goes in CHAINMIRROR_RPC_<CHAIN>.',
    });
  }
  return { chain: parseChain(chain), dataset: parseDataset(rest.join('.')) };
}

function parseChain(name: string): string {
  if (NOT_EVM.test(name)) {
    throw critical(`${name} is not supported: it is not an EVM chain`, {
      hint: "Any chain that answers Ethereum's JSON-RPC works, under a name of your choice.",
    });
  }
  if (name === 'polymarket') {
    throw critical("Goldsky's curated polymarket datasets are not supported", {
      hint: "Read matic.raw_logs, with a filter on Polymarket's contracts.",
    });
  }
  if (!/^[a-z0-9_]{1,63}$/.test(name)) {
    const mended = name.replaceAll('-', '_');
    throw critical(`the chain name ${shown(name)} must be 1 to 63 letters, digits and underscores`, {
      hint: /^\w{1,63}$/.test(mended) ? `Did you mean ${mended}?` : 'It is part of CHAINMIRROR_RPC_<CHAIN>.',
    });
  }
  if (DEVICE_NAME.test(name)) {
    throw critical(`the chain name ${shown(name)} cannot name a folder on Windows`, { hint: 'Choose another name.' });
  }
  return chainNamed(name).name;
}

function parseDataset(name: string): string {
  const dataset = findDataset(name);
  if (dataset) return dataset.name;
  const offered = `The datasets are ${DATASETS.map((each) => each.name).join(', ')}.`;
  throw critical(`the dataset ${shown(name)} is not supported`, {
    hint: NOT_OFFERED.get(name) ?? didYouMean(name, DATASETS.flatMap(namesOf)) ?? offered,
  });
}
