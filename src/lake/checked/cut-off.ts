import { fetchHeader } from '../../chain/headers.ts';
import { logTest } from '../../chain/log-filter.ts';
import { type Anchored, type Answer, askAll, forVerification, rowsOf } from './queries.ts';
import { executionOf } from './sample.ts';

/** Some blocks of an answer's range, and how many logs it has in them. */
type Stretch = [from: number, to: number, logs: number];

async function differs(source: Anchored, { filter }: Answer, stretches: readonly Stretch[]): Promise<boolean> {
  const asked = stretches.filter(([from, to]) => from <= to);
  const again = await askAll(
    source,
    asked.map(([from, to]) => ({ filter, from, to })),
  );
  return asked.some(([, , logs], index) => again[index]?.length !== logs);
}

/** Asks again for each end of the range, as far as its nearest block with logs, which must give no more of them. */
async function lacksAnEnd(source: Anchored, answer: Answer): Promise<boolean> {
  const { filter, from, to, blocks } = answer;
  const [first, last] = [blocks[0], blocks.at(-1)] as [Answer['blocks'][number], Answer['blocks'][number]];
  if (first !== last) {
    return differs(source, answer, [
      [from, first.number, first.logs],
      [last.number, to, last.logs],
    ]);
  }
  // With all the logs in one block, asking again meets the same cap, and only receipts can tell.
  const { logs } = await executionOf(source, await fetchHeader(source.endpoint, first.number));
  if (logs.filter(logTest(filter)).length > first.logs) return true;
  return differs(source, answer, [
    [from, first.number - 1, 0],
    [first.number + 1, to, 0],
  ]);
}

/**
 * An answer that has turned out to lack logs, if one has. An answer that came with no witness shows by its own logs
 * only that the node had their blocks, so the blocks after them are asked for again, with one.
 */
export async function findCutOff(
  given: Anchored,
  answers: readonly Answer[],
  wereWitnessed: boolean,
): Promise<Answer | undefined> {
  const source = forVerification(given);
  const limits = source.endpoint.logLimits;
  // The longest first, since once that is whole the others need no second look.
  for (const answer of answers.toSorted((a, b) => rowsOf(b) - rowsOf(a))) {
    const rows = rowsOf(answer);
    if (limits.maybeCutOff(rows)) {
      const isCutOff = await lacksAnEnd(source, answer);
      limits.proved(rows, isCutOff);
      if (isCutOff) return answer;
    } else if (!wereWitnessed) {
      const after = (answer.blocks.at(-1)?.number ?? answer.from - 1) + 1;
      if (await differs(source, answer, [[after, answer.to, 0]])) return answer;
    }
  }
  return undefined;
}
