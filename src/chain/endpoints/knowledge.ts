// What is known of an endpoint, as plain data. One process has the say; others take copies and report what they learn.
import type { Connection } from './connection.ts';
import type { HealthCopy } from './health.ts';

export interface Knowledge {
  logLimits: object;
  batchCalls: number;
  health: HealthCopy;
  numbersLogsByBlock: boolean;
  needsParsing: boolean;
}

/** The methods by which a fetch teaches each part of a connection. */
const TEACHING = {
  logLimits: ['refused', 'answered', 'tookList', 'proved'],
  gate: ['pause', 'slowDown', 'batchFailed', 'notice'],
  health: ['lacks'],
  sampling: ['passed'],
} as const;

type Part = keyof typeof TEACHING;
type Methods = Record<string, (...given: unknown[]) => unknown>;

export interface Lessons extends Pick<Knowledge, 'numbersLogsByBlock' | 'needsParsing'> {
  calls: [part: Part, method: string, given: unknown[]][];
}

const partOf = (connection: Connection, part: Part): Methods =>
  (part === 'sampling' ? connection.learned.sampling : connection[part]) as unknown as Methods;

const waysOf = ({ learned: { numbersLogsByBlock, needsParsing } }: Connection): Omit<Lessons, 'calls'> => ({
  numbersLogsByBlock,
  needsParsing,
});

function learnWays({ learned }: Connection, ways: Omit<Lessons, 'calls'>): void {
  learned.numbersLogsByBlock ||= ways.numbersLogsByBlock;
  learned.needsParsing ||= ways.needsParsing;
}

export const knowledgeOf = (connection: Connection): Knowledge => ({
  ...waysOf(connection),
  logLimits: { ...connection.logLimits },
  batchCalls: connection.gate.batchCalls,
  health: connection.health.copy(),
});

export function adopt(connection: Connection, knowledge: Knowledge): void {
  learnWays(connection, knowledge);
  Object.assign(connection.logLimits, knowledge.logLimits);
  connection.gate.batchCalls = knowledge.batchCalls;
  connection.health.adopt(knowledge.health);
}

/** Notes what a copy is taught from now on. Answers a function that takes the notes so far. */
export function noteLessons(connection: Connection): () => Lessons {
  const calls: Lessons['calls'] = [];
  let depth = 0;
  for (const part of Object.keys(TEACHING) as Part[]) {
    const methods = partOf(connection, part);
    for (const method of TEACHING[part]) {
      const teach = methods[method] as Methods[string];
      methods[method] = (...given) => {
        // One that calls another does so again when it is replayed.
        if (depth++ === 0) calls.push([part, method, given]);
        const result = teach.apply(methods, given);
        depth--;
        return result;
      };
    }
  }
  return () => ({ ...waysOf(connection), calls: calls.splice(0) });
}

/** Teaches a connection what a copy of it was taught, so that many copies add up as one would. */
export function replay(connection: Connection, lessons: Lessons): void {
  learnWays(connection, lessons);
  for (const [part, method, given] of lessons.calls) partOf(connection, part)[method]?.(...given);
}
