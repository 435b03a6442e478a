import { expect, test } from 'vitest';
import { byId, SUCCESS, stageRig } from './rig.ts';

const scripted = (script, more = {}) => ({
  mapped: { type: 'script', from: 'transfers', language: 'typescript', primary_key: 'id', script, ...more },
});

test('a script gives one row, several or none, reaches nothing outside, and is previewed', async () => {
  const rig = await stageRig('script');
  const script = `
    interface Transfer { id: string; amount: string; block_number: number; _gs_op: string }
    enum Side { Debit = 'debit', Credit = 'credit' }
    const outside = ['require', 'process', 'fetch', 'std', 'os', 'setTimeout'].filter((name) => name in globalThis);
    export function invoke(data: Transfer): object[] | null {
      if (data.block_number % 3 === 0) return null;
      return [Side.Debit, Side.Credit].slice(0, data.block_number % 3).map((side, index) => ({
        id: data.id + side, amount: BigInt(data.amount) * (index ? 1n : -1n), note: data._gs_op + outside + 'é😀',
        raw: new Uint8Array([1, 255]), chance: Math.random(),
      }));
    }`;
  const transforms = scripted(script, {
    schema: { id: 'string', amount: 'i256', note: 'string', raw: 'bytes', chance: 'float64' },
  });
  expect(await rig.run(transforms)).toEqual(SUCCESS);
  const expected = rig.transfers.flatMap(({ id, amount, block }) =>
    [
      { id: `${id}debit`, amount: `-${amount}`, note: 'ié😀' },
      { id: `${id}credit`, amount, note: 'ié😀' },
    ].slice(0, block.number % 3),
  );
  expect(rig.rows('id, amount, note')).toEqual(byId(expected));
  const first = rig.rows();
  await rig.run(transforms, '--start-over');
  expect(rig.rows()).toEqual(first);

  const { stdout } = await rig.space.run('pipeline', 'preview', rig.file(transforms), '--blocks', '60', '-o', 'json');
  const node = JSON.parse(stdout).nodes.find(({ name }) => name === 'mapped');
  expect(node).toMatchObject({
    total: expected.length,
    rows: expect.arrayContaining([expect.objectContaining({ raw: '0x01ff' })]),
  });

  const failing = rig.file(scripted('function invoke() { throw new Error("odd") }'));
  const trial = await rig.space.run('pipeline', 'preview', failing, '--blocks', '60', '-o', 'json');
  expect(JSON.parse(trial.stdout).nodes.slice(0, 2)).toMatchObject([
    { total: rig.transfers.length, error: null },
    { name: 'mapped', error: expect.stringMatching(/would be set aside. Script mapped: it threw Error: odd/) },
  ]);
});

test('a row on which a script throws or passes a limit is set aside, and the others go on', async () => {
  const rig = await stageRig('limits');
  const faults = [
    ['throw new Error("odd")', /threw Error: odd \(line 2\)/],
    ['try { for (;;); } catch { return data; }', /ran for too long/],
    ['for (const all = []; ; ) all.push(new Uint8Array(1e7))', /memory/],
    ['(function deeper() { deeper(); })()', /stack/],
    ['return Promise.resolve(data)', /cannot be async/],
    ['return', /returned nothing/],
    ['return { ...data, id: null }', /has no id/],
  ];
  const cases = faults.map(([code], index) => `if (data.id === '${rig.transfers[index * 2].id}') { ${code} }`);
  const script = ['function process(data) {', ...cases, 'return data; }'].join('\n');
  expect(await rig.run(scripted(script, { language: 'javascript' }))).toEqual(SUCCESS);
  expect((await rig.aside()).map(({ cause }) => cause)).toEqual(
    faults.map(([, cause]) => expect.stringMatching(cause)),
  );
  const others = rig.transfers.filter((_, index) => index % 2 || index >= faults.length * 2);
  expect(rig.rows('id, amount')).toEqual(byId(others.map(({ id, amount }) => ({ id, amount }))));
});

test('a script that fails on every row, or at its start, stops the pipeline', async () => {
  const rig = await stageRig('broken', { blocks: 200 });
  const always = await rig.run(scripted('function invoke(data) { return data.no.such; }'));
  expect(always).toMatchObject({ code: 1, stderr: expect.stringMatching(/Script mapped: .* more than 100 rows/) });
  const never = await rig.run(scripted('const invoke = missing();'));
  expect(never).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Script mapped: it cannot be loaded: ReferenceError/),
  });
});
