// What the soak samples, and the rule by which a measure has levelled off. Processes are read from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';

/** By how much a measure's median in the last third of the run may exceed that in the middle third. */
const GROWTH_MAX = 0.15;
export const JUDGED = ['memoryMb', 'openFiles', 'catalogKb', 'undoRecords', 'segments'];

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

function familyOf(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
    const self = {
      memoryMb: Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024,
      openFiles: readdirSync(`/proc/${pid}/fd`).length,
      cpuSeconds: total(stat.slice(11, 15).map(Number)) / 100,
    };
    return [self, ...(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []).flatMap(familyOf)];
  } catch {
    // It has just ended.
    return [];
  }
}

export function sample(pid, home) {
  const family = familyOf(pid);
  const summed = (name) => Math.round(total(family.map((member) => member[name])));
  const catalog = new DatabaseSync(join(home, 'catalog.db'), { readOnly: true, timeout: 10_000 });
  try {
    const one = (sql) => Object.values(catalog.prepare(sql).get())[0];
    const tables = catalog.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
    const rows = Object.fromEntries(tables.map(({ name }) => [name, one(`SELECT count(*) FROM "${name}"`)]));
    return {
      memoryMb: summed('memoryMb'),
      openFiles: summed('openFiles'),
      catalogKb: (one('PRAGMA page_count') * one('PRAGMA page_size')) / 1024,
      undoRecords: rows.entries + rows.keyed_rows,
      segments: rows.segments,
      settledSegments: one('SELECT count(*) FROM segments WHERE to_block <= (SELECT settled FROM upkeep)'),
      cpuSeconds: summed('cpuSeconds'),
      eachMb: family.map(({ memoryMb }) => Math.round(memoryMb)),
      rows: Object.fromEntries(Object.entries(rows).filter(([, count]) => count > 0)),
    };
  } finally {
    catalog.close();
  }
}

/** For each of two tables, a few that are full and those that wait to be joined. They are too few to judge by growth. */
export function judgeSettled(samples, blocks) {
  const { middle, last, peak } = judge(samples, 'settledSegments');
  return { middle, last, peak, level: last <= 2 * (blocks / 5000 + 12) };
}

/** The first third is for warming up. Steady growth from nothing would put the last third 67% above the middle one. */
export function judge(samples, name) {
  const third = Math.floor(samples.length / 3);
  const values = samples.map((taken) => taken[name]);
  const [middle, last] = [median(values.slice(-2 * third, -third)), median(values.slice(-third))];
  return { middle, last, peak: Math.max(...values), level: last <= middle * (1 + GROWTH_MAX) };
}
