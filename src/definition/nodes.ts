import type { Dialect, DynamicTableDefinition, SourceDefinition, TransformDefinition } from './definition.ts';
import { requestsOf } from './http-keys.ts';
import type { NodeOf } from './schema.ts';

// From the checked keys of one node to its definition: defaults, and the rules that span several keys.

export interface Making {
  name: string;
  cwd: string;
  dialect: Dialect;
  /** The own spelling of a source's or transform's name. */
  input(from: string): string;
  refuse(key: string, message: string, hint: string): void;
}

function eventOf(node: NodeOf<'sources'>, refuse: Making['refuse']): Pick<SourceDefinition, 'event'> {
  const { event = null, abi = null, address = null } = node;
  if (event === null && abi === null) {
    if (address) refuse('address', 'goes with an event', "Name the event, or write filter: address = '0x…'.");
    return {};
  }
  if (node.dataset_name.dataset !== 'raw_logs') {
    refuse('dataset_name', 'an event is decoded from logs', `Write ${node.dataset_name.chain}.raw_logs.`);
  }
  if (abi && /^\s*https?:/i.test(abi)) {
    const hint = 'Save it in a file, or have "chainmirror pipeline create --abi" write the sources.';
    refuse('abi', "a source's columns must be known without the network, so this cannot be a URL", hint);
  }
  return { event: { name: event, abi, addresses: address } };
}

export const toSource = (node: NodeOf<'sources'>, { name, refuse }: Making): SourceDefinition => ({
  name,
  ...node.dataset_name,
  startAt: node.start_at ?? { kind: 'earliest' },
  ...(!node.start_at && { startIsDefault: true }),
  ...(node.in_order && { inOrder: true }),
  startBlock: node.start_block ?? null,
  endBlock: node.end_block ?? null,
  // Not trimmed, so that offsets into it hold for the file.
  filter: node.filter?.trim() ? node.filter : null,
  ...eventOf(node, refuse),
  primaryKey: node.primary_key ?? null,
});

function toDynamicTable(
  node: Extract<NodeOf<'transforms'>, { type: 'dynamic_table' }>,
  { name, refuse }: Making,
): DynamicTableDefinition {
  const table = { name, type: node.type, sql: node.sql ?? null };
  if (node.backend_type === 'InMemory') {
    if (!node.sql)
      refuse('sql', 'is missing, and nothing else can fill a table in memory', 'Add the query that fills it.');
    return { ...table, postgres: null };
  }
  if (!node.secret_name) refuse('secret_name', 'is missing', 'Name the secret that holds the connection to Postgres.');
  const postgres = {
    secretName: node.secret_name ?? '',
    schema: node.schema ?? 'streamling',
    table: node.backend_entity_name,
    column: node.column ?? 'value',
    timeColumn: node.time_column ?? 'updated_at',
    refreshMs: node.cache ? (node.cache_refresh_debounce_ms ?? 1000) : 0,
  };
  return { ...table, postgres };
}

export function toTransform(node: NodeOf<'transforms'>, making: Making): TransformDefinition {
  const { name, input } = making;
  if (node.type === 'dynamic_table') return toDynamicTable(node, making);
  const primaryKey = node.primary_key ?? null;
  switch (node.type) {
    case 'handler':
      return {
        name,
        type: node.type,
        from: input(node.from),
        primaryKey,
        ...requestsOf(node),
        schemaOverride: node.schema_override ?? {},
        payloadColumns: node.payload_columns ?? null,
        batchSize: node.batch_size ?? 100,
      };
    case 'script':
      return {
        name,
        type: node.type,
        from: input(node.from),
        primaryKey,
        language: node.language.startsWith('t') ? 'typescript' : 'javascript',
        script: node.script,
        schema: Object.keys(node.schema ?? {}).length > 0 ? (node.schema ?? null) : null,
      };
    case 'throttle':
      return {
        name,
        type: node.type,
        from: input(node.from),
        primaryKey,
        maxBatchSize: node.max_batch_size ?? null,
        minBatchIntervalMs: node.min_batch_interval ?? 0,
      };
    default:
      return { name, type: 'sql', sql: node.sql, primaryKey };
  }
}
