import { formatAbiItem } from 'viem/utils';
import { expect, test } from 'vitest';
import { DefinitionError } from '../../src/definition/problem.ts';
import { quoteText } from '../../src/engine/quote.ts';
import { randomEvent } from '../decoding/random-abi.ts';
import { seedsOr, spoilData, spoilText } from '../support/fuzz.ts';
import { seeded } from '../support/random.ts';
import { log, plan, runWithPosition } from '../transforms/support.ts';

const PIECES = [...'()[]{},;"\'\\ \n', '[0]', '[99999999999]', '[][]', '7', ' indexed ', 'tuple', '/*', 'é'];

const decoding = (abi) => ({
  sources: { t: 'base.raw_logs' },
  transforms: { x: `SELECT id, _gs_log_decode(${quoteText(abi)}, topics, data) AS decoded FROM t` },
});
const typed = (abi) => ({ sources: { t: { dataset: 'base.raw_logs', event: { abi, name: null, addresses: null } } } });

test.each(seedsOr(1))('a spoiled ABI is refused, or gives a query that runs, seed %i', async (seed) => {
  const random = seeded(`abi ${seed}`);
  const outcomes = new Set();
  for (let round = 0; round < 80; round++) {
    const event = randomEvent(random, 'E');
    const abi = random.pick([
      () => JSON.stringify(spoilData(random, [event])),
      () => spoilText(random, JSON.stringify([event]), PIECES),
      () => spoilText(random, `event ${formatAbiItem(event, { includeName: true })}`, PIECES),
    ])();
    const ending = await plan(random.pick([decoding, typed])(abi))
      .then((planned) => runWithPosition(planned, [log(1, 0)]))
      .catch((error) => error);
    expect.soft(Array.isArray(ending) || ending instanceof DefinitionError, `${abi}\n${ending.stack}`).toBe(true);
    outcomes.add(Array.isArray(ending));
  }
  expect(outcomes).toEqual(new Set([true, false]));
});
