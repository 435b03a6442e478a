import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DefinitionError } from '../../src/definition/problem.ts';
import { tokensOf } from '../../src/transforms/syntax/tokens.ts';
import { seedsOr } from '../support/fuzz.ts';
import { seeded } from '../support/random.ts';
import { log, MAX, plan, runWithPosition } from '../transforms/support.ts';

const RECORDINGS = { mirror: 'flink-1.20.1', turbo: 'datafusion-44' };
const expressionsOf = (dialect) =>
  readFileSync(new URL(`../transforms/recorded/${RECORDINGS[dialect]}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line)[0]);
const EXPRESSIONS = { mirror: expressionsOf('mirror'), turbo: expressionsOf('turbo') };

const QUERIES = [
  "WITH a AS (SELECT * FROM t WHERE amount > 5 OR sender IN ('0xAb', 'x')) SELECT id, a.amount * 2 AS v FROM a",
  "SELECT id || '_in' AS id, amount FROM t UNION ALL SELECT id, -amount FROM t WHERE block_number BETWEEN 1 AND 9",
  'SELECT a.id, b.amount AS v FROM t a LEFT JOIN t b ON a.transaction_hash = b.transaction_hash AND a.id = b.id',
  'SELECT sender AS id, sum(amount) AS v, count(*) AS n FROM t GROUP BY sender HAVING max(block_number) > 1',
  "SELECT id, part FROM t CROSS JOIN UNNEST(ARRAY['a', 'b']) AS u (part)",
  'SELECT id, CAST(ROW(1, ARRAY[id]) AS ROW<a INT, b ARRAY<STRING>>) AS v, struct(amount AS a, id AS b) AS w FROM t',
];
const WORDS =
  `id amount block_number log_index sender NULL * ( ) [ ] < > , . - :: ' " \` /* -- ; 0 1e400 '' 'é' AS NOT ON
  TO ARRAY MAP ROW DISTINCT VALUE KEY RETURNING CASE END INTERVAL constructor`.split(/\s+/);
const ROWS = [log(7, 0, 3n), log(8, 0, MAX)];
/** What DuckDB says of SQL that the planner should have refused, or has written wrongly. */
const OUR_FAULT = /(Binder|Parser|Catalog|INTERNAL|Not implemented) Error/i;

const tokenTexts = (sql) => tokensOf(sql).map(({ text }) => text);

function draw(random) {
  const dialect = random.pick(['mirror', 'turbo']);
  const selecting = () => `SELECT id, ${random.pick(EXPRESSIONS[dialect])} AS v FROM t`;
  return { dialect, sql: random.chance(0.2) ? random.pick(QUERIES) : selecting(), donor: selecting() };
}

/** The rows, or how it ended otherwise. Anything but a refusal or a value that does not fit fails the test. */
async function outcomeOf(dialect, sql) {
  const planned = await plan({ dialect, transforms: { x: sql } }).catch((error) => error);
  if (planned instanceof Error) {
    expect.soft(planned instanceof DefinitionError, `${dialect}: ${sql}\n${planned.stack}`).toBe(true);
    expect.soft(planned.message, `${dialect}: ${sql}`).not.toMatch(/INTERNAL|\[object /);
    return 'refused';
  }
  if (/GROUP/i.test(sql)) return 'planned';
  return runWithPosition(planned, ROWS).catch((error) => {
    const isOurs = OUR_FAULT.test(error.message) || ['AssertionError', 'TypeError'].includes(error.name);
    expect.soft(isOurs, `${dialect}: ${sql}\n${error.message}`).toBe(false);
    return 'failed on a value';
  });
}

test.each(seedsOr(1))(
  'SQL with a word changed is refused, or runs with the types of its plan, seed %i',
  async (seed) => {
    const random = seeded(`words ${seed}`);
    const outcomes = [];
    while (outcomes.length < 200) {
      const { dialect, sql, donor } = draw(random);
      const tokens = tokenTexts(sql);
      const values = [...tokens.keys()].filter((index) => /^['\d]/.test(tokens[index]));
      const phrase = tokenTexts(donor).slice(3, -4).join(' ');
      if (values.length > 0 && random.chance(0.6))
        tokens[random.pick(values)] = random.pick([`(${phrase})`, random.pick(WORDS.slice(0, 6))]);
      else tokens.splice(random.int(1, tokens.length), random.int(0, 2), random.pick(['', ...WORDS]));
      outcomes.push(await outcomeOf(dialect, tokens.join(' ')));
    }
    expect(outcomes).toContain('refused');
    expect(outcomes.filter(Array.isArray).length).toBeGreaterThan(10);
  },
);

test.each(seedsOr(1))('comments and line breaks change no value, seed %i', async (seed) => {
  const random = seeded(`gaps ${seed}`);
  const gaps = [' ', '\r\n', '\t', " /* é ' ( /* MAP [ */ */ ", ' -- it\'s "to ) é\n'];
  for (let round = 0; round < 40; round++) {
    const { dialect, sql } = draw(random);
    const spread = sql.replace(/('[^']*'|"[^"]*"|`[^`]*`)| |(?<=[(,])/g, (_, quoted) => quoted ?? random.pick(gaps));
    expect.soft(await outcomeOf(dialect, spread), `${dialect}: ${spread}`).toEqual(await outcomeOf(dialect, sql));
  }
});
