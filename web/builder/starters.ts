import type { DraftNode, Form, Outline, Section } from './types.ts';

// What new pipelines and nodes begin with.

function freeName(wanted: string, taken: readonly string[], joint = '_'): string {
  let name = wanted;
  for (let count = 2; taken.some((one) => one.toLowerCase() === name.toLowerCase()); count++)
    name = `${wanted}${joint}${count}`;
  return name;
}

export const blankText = (pipelines: readonly string[]): string =>
  `name: ${freeName('my-pipeline', pipelines, '-')}\napiVersion: 3\nsources: {}\ntransforms: {}\nsinks: {}\n`;

/** Answers a function that gives each new node a name of its own. */
export function namer({ nodes }: Outline): (section: Section, wanted: string) => { section: Section; name: string } {
  const taken = nodes.map(({ name }) => name);
  return (section, wanted) => {
    taken.push(freeName(wanted, taken));
    return { section, name: taken.at(-1) as string };
  };
}

export const hasRows = ({ section, type }: DraftNode): boolean => section !== 'sinks' && type !== 'dynamic_table';

/** The nodes whose rows nothing reads yet. */
export const looseEnds = ({ nodes }: Outline): DraftNode[] =>
  nodes.filter((node) => hasRows(node) && !nodes.some(({ inputs }) => inputs.includes(node.name)));

export function transformFields(type: string, name: string, input: DraftNode, firstColumn = 'id'): object {
  const from = input.name;
  const script = 'function invoke(data) {\n  return data;\n}\n';
  const byType: Record<string, object> = {
    sql: { sql: `SELECT *\nFROM ${input.sql_name}\n` },
    script: { from, language: 'typescript', script },
    dynamic_table: {
      backend_type: 'InMemory',
      backend_entity_name: name,
      sql: `SELECT ${firstColumn}\nFROM ${input.sql_name}\n`,
    },
  };
  return { type, ...(byType[type] ?? { from }) };
}

const NAME_BYTES_MAX = 63;

export function sinkFields({ type, fields }: Form, from: string, pipeline: string): object {
  const parts = new Set([pipeline, from].map((part) => part.toLowerCase().replace(/\W/g, '_')));
  const table = [...parts].join('_').slice(-NAME_BYTES_MAX).replace(/^_+/, '');
  const usual: Record<string, string> = {
    schema: 'public',
    table,
    agg_table: table,
    topic: table,
    index: table,
    format: 'parquet',
    path: type === 'sqlite' ? `${pipeline}.db` : table,
  };
  const needed = fields.filter(({ key, required }) => required && usual[key]);
  return { type, from, ...Object.fromEntries(needed.map(({ key }) => [key, usual[key]])) };
}
