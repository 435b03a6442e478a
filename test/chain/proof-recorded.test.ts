import { readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { isTransient } from '../../src/base/errors.ts';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { fetchHeaders } from '../../src/chain/headers.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { ALL_LOGS } from '../../src/chain/log-filter.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { examineBody, examineHeader } from '../../src/chain/proof/examine.ts';
import { misfit, Prover } from '../../src/chain/proof/prover.ts';
import { proveQuickly } from '../../src/chain/proof/quick-proof.ts';
import { writeLines } from '../../src/lake/block-lines.ts';
import { fieldNames } from '../../src/lake/tables.ts';
import { transportTo } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { seeded } from '../support/random.ts';
import { answerFrom, readRecordings } from '../support/recordings.ts';
import { needs, referenceDir } from '../support/skip.ts';

const FOLDERS = ['chain', 'chain-rebuilt'];

/** The names of the recordings whose receipts root their index says verifies. */
function verifiable() {
  const rows = FOLDERS.flatMap((folder) => {
    const lines = readFileSync(join(referenceDir, folder, 'index.tsv'), 'utf8')
      .trim()
      .split('\n');
    return lines.map((line) => [folder, ...line.split('\t')]);
  });
  return rows.filter((row) => row.at(-2) === 'yes').map(([folder, chain, , number]) => `${folder}/${chain}/${number}`);
}

/** Answers a function that gives the level of a recording, or `refused`, from a node that always serves it so. */
async function verifier() {
  const catalog = await openCatalog(join(workspace().folder, 'catalog.db'));
  onTestFinished(() => catalog.destroy());
  const files = { logs: devNull, transactions: devNull };
  let chains = 0;
  return async (recording, number = Number(recording.block.number)) => {
    const connect = () => transportTo({ answer: (request) => answerFrom(recording, request, number) });
    // Each is a chain of its own, so that nothing has been learned of it before.
    const node = new ChainNode(chainNamed(`c${chains++}`), [new URL('http://node.invalid')], systemClock, connect);
    const prover = await Prover.open(node, catalog, Number(recording.chainId));
    const verify = async (endpoint) => {
      const headers = await fetchHeaders(endpoint, [number], true);
      const examined = writeLines({ bodies: await prover.bodiesOf(endpoint, headers), filter: ALL_LOGS, files });
      if (examined.problem) throw misfit(endpoint, number, examined.problem);
      const level = await prover.judge({ endpoint, headers, head: number }, [
        examineHeader(headers[0]),
        ...examined.findings,
      ]);
      return prover.caveats.length > 0 && level === 'proven' ? 'proven with a caveat' : level;
    };
    return node.using(verify).catch((error) => (isTransient(error) ? 'refused' : Promise.reject(error)));
  };
}

/** For each kind of object, the fields that the manual names as covered by no check. */
function uncovered() {
  const manual = readFileSync(new URL('../../docs/guarantees.md', import.meta.url), 'utf8');
  const fieldsOf = (kind) => new RegExp(`^\\| ${kind} +\\|(.*)`, 'im').exec(manual)?.[1].match(/(?<=`)\w+(?=`)/g) ?? [];
  return Object.fromEntries(['header', 'transaction', 'receipt', 'log'].map((kind) => [kind, fieldsOf(kind)]));
}

/** A row takes its block and time from the header, and from a receipt only what the transaction lacks. */
const FROM_HEADER = ['blockNumber', 'blockHash', 'blockTimestamp'];
const KEPT = {
  header: () => fieldNames('blocks'),
  transaction: () => fieldNames('transactions'),
  receipt: (transaction) => fieldNames('transactions').filter((name) => transaction[name] == null && name !== 'to'),
  log: () => fieldNames('logs'),
};

function altered(value, random) {
  if (Array.isArray(value)) return value.length > 0 ? value.slice(0, -1) : [`0x${random.hex(32)}`];
  if (typeof value === 'boolean') return !value;
  if (value === null || value === '0x') return `0x${random.hex(20)}`;
  const at = random.int(2, value.length - 1);
  return `${value.slice(0, at)}${value[at] === '1' ? '2' : '1'}${value.slice(at + 1)}`;
}

/** Changes to one transaction, its receipt, one of its logs or the header, each with the recording that it gives. */
function mutations({ block, receipts, ...rest }, random) {
  // The last transaction of such a Polygon block is its state sync, which no root covers.
  const real = [...receipts.keys()].filter((index) => !/^0x0+$/.test(block.transactions[index].from));
  const withLogs = real.filter((index) => receipts[index].logs.length > 0);
  const index = random.pick(withLogs.length > 0 ? withLogs : real);
  const [transaction, receipt] = [block.transactions[index], receipts[index]];
  const logIndex = random.int(0, (receipt?.logs.length ?? 0) - 1);
  const put = (list, at, items) => list.toSpliced(at, 1, ...items);
  const withHeader = (header) => ({ ...rest, block: header, receipts });
  const withTransactions = (...items) => withHeader({ ...block, transactions: put(block.transactions, index, items) });
  const withReceipts = (...items) => ({ ...rest, block, receipts: put(receipts, index, items) });
  const withLogsOf = (...items) => withReceipts({ ...receipt, logs: put(receipt.logs, logIndex, items) });
  const targets = [
    ['header', block, withHeader],
    ['transaction', transaction, withTransactions],
    ['receipt', receipt, withReceipts],
    ['log', receipt?.logs[logIndex], withLogsOf],
  ].filter(([, item]) => item);
  const whole = targets.slice(1).flatMap(([kind, item, make]) => [
    { kind, field: 'removed whole', recording: make() },
    { kind, field: 'given twice', recording: make(item, item) },
  ]);
  if (receipt) {
    const recording = { ...withTransactions(), receipts: put(receipts, index, []) };
    whole.push({ kind: 'transaction', field: 'removed with its receipt', recording });
  }
  const fields = targets.flatMap(([kind, item, make]) =>
    KEPT[kind](transaction)
      .filter((field) => item[field] !== undefined && !FROM_HEADER.includes(field))
      .map((field) => ({ kind, field, recording: make({ ...item, [field]: altered(item[field], random) }) })),
  );
  // A full block takes long, and has the same fields as a small one.
  return [...whole, ...fields.filter(() => receipts.length < 20 || random.chance(0.1))];
}

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).describe('recorded blocks', () => {
  const recordings = () => FOLDERS.flatMap((folder) => readRecordings(referenceDir, folder));

  test('each whose root verifies is proven, and none is refused', async () => {
    const [levelOf, proven] = [await verifier(), verifiable()];
    expect(proven.length).toBeGreaterThan(70);
    for (const recording of recordings()) {
      expect.soft(await levelOf(recording), recording.name).toBe(proven.includes(recording.name) ? 'proven' : 'linked');
    }
  });

  test('the quick proof takes most, and whatever it takes gives the logs and findings of the general one', () => {
    let [originals, taken] = [0, 0];
    for (const { name, chainId, block, receipts } of recordings()) {
      const random = seeded(name);
      const bytes = Buffer.from(JSON.stringify(receipts));
      const header = { number: Number(block.number), hash: block.hash, raw: block };
      const light = { ...header, raw: { ...block, transactions: block.transactions.map(({ hash }) => hash) } };
      for (let turn = 0; turn < (receipts.length < 20 ? 60 : 3); turn++) {
        const changed = Buffer.from(bytes);
        if (turn > 0) changed[random.int(0, bytes.length - 1)] = random.pick([...Buffer.from('019afAFx",:[]{}\\ ')]);
        const body = { chainId: Number(chainId), header: light, receipts: changed, isProvable: true };
        const quick = proveQuickly(body);
        if (!quick) continue;
        [originals, taken] = [originals + Number(turn === 0), taken + 1];
        // What it passes over need not be well formed, so it is held to the block as recorded.
        const { logs, findings } = examineBody({ ...body, receipts: bytes });
        const shown = (log, data) =>
          [
            log.transactionHash,
            Number(log.transactionIndex),
            Number(log.logIndex),
            log.address,
            data,
            log.topics,
          ].join();
        expect(quick.logs.map((log) => shown(log, log.data()))).toEqual(logs.map((log) => shown(log, log.data)));
        expect(findings).toMatchObject(quick.findings);
      }
    }
    expect(originals).toBeGreaterThan(50);
    expect(taken).toBeGreaterThan(2 * originals);
  });

  test('a change to anything that is kept is refused, or else the manual names the field', async () => {
    const [levelOf, proven, named] = [await verifier(), verifiable(), uncovered()];
    const [passing, refused] = [new Set(), new Set()];
    for (const original of recordings().filter(({ name }) => proven.includes(name))) {
      for (const { kind, field, recording } of mutations(original, seeded(original.name))) {
        const isRefused = (await levelOf(recording, Number(original.block.number))) === 'refused';
        (isRefused ? refused : passing).add(`${kind} ${field}`);
        if (!isRefused) expect.soft(named[kind], `${kind} of ${original.name}`).toContain(field);
      }
    }
    expect([...refused]).toEqual(expect.arrayContaining(['log data', 'receipt status', 'transaction input']));
    expect(passing).toContain('transaction gasPrice');
  });
});
