import { expect, test } from 'vitest';
import { realPostgres } from '../support/postgres.ts';
import { isGone, twoSinks, useServers } from '../support/served.ts';
import { needs } from '../support/skip.ts';

/** The cost hangs on a column, so that each row has it. */
const text = (letter, length) => `repeat('${letter}', ${length} + log_index)`;
const costing = (expression) => `SELECT id, amount, ${expression} AS cost FROM transfers`;
const RUNAWAY = costing(`levenshtein(${text('a', 900_000)}, ${text('b', 900_000)})`);
const HOG = costing(`length(reverse(replace(${text('a', 20_000)}, 'a', repeat('b', 20000))))`);

needs(realPostgres).describe('one pipeline in trouble', () => {
  const newServer = useServers();

  /** Adds neighbours until one shares a process with the first, and answers all their names. */
  async function crowd(server) {
    const names = [];
    for (const processes = []; new Set(processes).size === processes.length; ) {
      const name = `neighbour${names.length}`;
      await server.apply(twoSinks(name));
      processes.push((await server.reaches(name, { process_id: expect.any(Number) })).process_id);
      names.push(name);
    }
    await server.mirrors(...names);
    return names;
  }

  test('a process that is killed again and again, or frozen, is replaced, and its pipelines are parted', async () => {
    const { chain, server } = await newServer(1);
    const names = await crowd(server);
    const processOf = async (name) => (await server.view(name)).process_id;
    for (const signal of ['SIGKILL', 'SIGSTOP']) {
      const pid = await processOf(names.at(-1));
      process.kill(pid, signal);
      chain.reorg(30);
      await server.mirrors(...names);
      expect(isGone(pid)).toBe(true);
    }
    const last = await processOf(names.at(-1));
    for (const name of names.slice(0, -1)) expect(await processOf(name)).not.toBe(last);
  });

  test('a runaway query holds up nobody, and ends with its pipeline', async () => {
    const { chain, server } = await newServer(2);
    const names = await crowd(server);
    await server.apply(twoSinks('runaway', RUNAWAY));
    const { process_id } = await server.reaches('runaway', { chains: [{ chain: 'base' }] });
    chain.reorg(10);
    await server.mirrors(...names);
    await server.call('pausePipeline', { name: 'runaway' });
    await server.reaches('runaway', { status: 'PAUSED', process_id: null });
    // Nothing interrupts a function within one row.
    await server.until(() => expect(isGone(process_id)).toBe(true));
    chain.reorg(10);
    await server.mirrors(...names);
  });

  test('the server does not work out a costly constant of a query that it checks', async () => {
    const { server } = await newServer(5);
    const sql = costing(`levenshtein(repeat('a', 900000), repeat('b', 900000))`);
    expect(await server.apply({ ...twoSinks('constant', sql), status: 'PAUSED' })).toMatchObject({
      outcome: 'created',
    });
  });

  test('nor one of a filter', async () => {
    const { server } = await newServer(5);
    const file = { ...twoSinks('filter'), status: 'PAUSED' };
    for (const source of Object.values(file.sources))
      source.filter = `block_number >= levenshtein(repeat('a', 900000), repeat('b', 900000))`;
    expect(await server.apply(file)).toMatchObject({ outcome: 'created' });
  });

  test('a memory hog is ended with its cause', async () => {
    const { chain, server } = await newServer(3);
    await server.call('setSetting', { name: 'retry_for', value: '3s' });
    const names = await crowd(server);
    await server.apply({ ...twoSinks('hog', HOG), resource_size: 'xs' });
    const { errors } = await server.reaches('hog', { status: 'INACTIVE', execution_status: 'TERMINATED' });
    expect(errors).toMatchObject([
      { message: expect.stringMatching(/memory/i), hint: expect.stringMatching(/resource_size/) },
    ]);
    chain.reorg(10);
    await server.mirrors(...names);
  });

  test('pause, stop and delete work while a sink hangs, and cost the others nothing', async () => {
    const { chain, server } = await newServer(4);
    const names = ['pause', 'stop', 'delete', 'cancel'];
    for (const name of [...names, 'other']) await server.apply(twoSinks(name));
    await server.mirrors(...names, 'other');
    const { process_id } = await server.view('other');
    const release = await server.hang(...names);
    for (const name of names) await server.call(`${name === 'cancel' ? 'delete' : name}Pipeline`, { name });
    await server.call('cancelUpdate', { name: 'cancel' });
    await server.until(async () =>
      expect(await server.call('listPipelines')).toMatchObject([
        { name: 'cancel', status: 'ACTIVE' },
        { name: 'other', execution_status: 'RUNNING', process_id },
        { name: 'pause', status: 'PAUSED' },
        { name: 'stop', status: 'INACTIVE' },
      ]),
    );
    await release();
    chain.reorg(20);
    for (const name of ['pause', 'stop']) await server.call('resumePipeline', { name });
    await server.mirrors('pause', 'stop', 'cancel', 'other');
  });
});
