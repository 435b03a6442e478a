import type { Generated, Kysely } from 'kysely';

/** Each pipeline's definitions, as JSON. An entry names the version that made it. */
interface VersionsTable {
  pipeline: string;
  version: number;
  definition: string;
  /** The file's own data, where it was applied to a server. */
  data: Generated<string | null>;
  created_at: number;
}

/** One sink's share of a pipeline: how far it has been read for, and how far it has acknowledged. */
interface LanesTable {
  id: Generated<number>;
  pipeline: string;
  sink: string;
  /** The names that the sink had before, oldest first, as JSON. Its own bookkeeping knows it by the first. */
  former: string;
  /** The checkpoint after the newest entry. */
  checkpoint: string;
  /** The cursor: the last entry that the sink has, or 0, and its checkpoint. */
  acked_entry: number;
  acked_checkpoint: string | null;
  /** When the sink said that it had none of that, unless it has acknowledged an entry since. */
  emptied_at: number | null;
}

/** The outbox. A row outlives its delivery, as the record from which a reorg is undone. */
interface EntriesTable {
  lane: number;
  entry: number;
  version: number;
  chain: string;
  from_block: number;
  /** The last block whose rows still stand. Below `from_block` when none do, as in an entry that retracts. */
  standing_to: number;
  links: string;
  /** The sources that it read, as JSON, so that it can be made again once its own file has gone. */
  sources: string;
  /** The lake's revision when its blocks were read. What has been retired since may be what it was made from. */
  revision: number;
  rows: number;
  /** Its own file, for as long as that has all its rows. */
  file: string | null;
  /** What only delivery needs. Null once the entry is settled. */
  parcel: string | null;
}

/** What each lane knows of its dynamic tables. */
interface MembersTable {
  lane: number;
  chain: string;
  table: string;
  value: string;
  /** From this block on: the table's query has found the value, or others have added or removed it. */
  block: number;
  kind: 'filled' | 'added' | 'removed';
  /** The open generations in which it came and went, or 0. */
  born: number;
  died: number;
  /** 1 if it came or went under rows that have yet to be made again. */
  mends: number;
}

/** Candidates for the latest row of each key. */
interface KeyedRowsTable {
  lane: number;
  /** The key, or the digest of a long one. */
  key: string;
  long_key: string | null;
  chain: string;
  /** The row's block while a reorg may still take it; -1 for the one settled row of a key. */
  slot: number;
  block: number;
  /** Sorts as chain order does. */
  rank: string;
  row: string;
}

/** Rows on which a sink's SQL fails, or that the sink refuses. */
interface SetAsideTable {
  id: Generated<number>;
  lane: number;
  stage: 'transform' | 'total' | 'sink';
  /** The place of a source's row, or else the key of the sink's. */
  identity: string;
  chain: string;
  block: number;
  cause: string;
  /** JSON, cut short if it is long. It is only shown: a replay makes the row again. */
  row: string;
  replay: number;
  alerted: number;
  created_at: number;
}

/** The rows of one raw table of one chain that pass one filter. */
interface CollectionsTable {
  id: Generated<number>;
  chain: string;
  chain_id: number;
  table: string;
  filter: string;
}

interface SegmentsTable {
  id: Generated<number>;
  collection: number;
  from_block: number;
  /** Lowered by a reorg, to below `from_block` when nothing is left. */
  to_block: number;
  fetched_to: number;
  links: string;
  level: string;
  endpoint: string;
  rows: number;
  /** Its rows, of which wide ones count as several. */
  weight: number;
  /** Relative to the lake; null for a range without rows. */
  file: string | null;
  bytes: number;
  digest: string | null;
  /** 1 once a second reading has borne it out. Whole blocks get one only if a check finds them odd. */
  confirmed: number;
  /** Why its file has gone, if it has. The record stays, so that a reorg or a repair of its blocks is still noticed. */
  absence: 'evicted' | 'lost' | null;
  /** What the rows of an evicted file came to, as JSON. */
  fingerprint: string | null;
  read_at: number;
  created_at: number;
}

/** What the lake's upkeep remembers of a chain. */
interface UpkeepTable {
  chain: string;
  chain_id: number;
  /** When the last check began that left nothing to do; before any, when the chain was first seen. */
  checked_at: number;
  /** When the last check ended, if it could not finish. */
  failed_at: number | null;
  doubted_at: number | null;
  /** As the chain was last seen. */
  final: number | null;
  settled: number | null;
}

/** Blocks of a segment that the lake once served, and no longer does. Ids rise, and are the lake's revisions. */
interface RetiredTable {
  id: Generated<number>;
  collection: number;
  from_block: number;
  to_block: number;
  /** Has the rows as they were, unless it has since been removed. Null if there were none. */
  file: string | null;
  reason: 'reorg' | 'repair';
  created_at: number;
}

/** A pipeline that the server keeps. `lifecycle` and `order` are JSON. */
interface PipelinesTable {
  name: string;
  version: number;
  /** The file's data, with every partial file merged in. */
  data: string;
  lifecycle: string;
  order: string | null;
  created_at: number;
  updated_at: number;
}

interface SnapshotsTable {
  id: Generated<number>;
  pipeline: string;
  version: number;
  reason: string;
  /** The block of each chain that each sink had acknowledged. */
  blocks: string;
  created_at: number;
}

interface LogsTable {
  id: Generated<number>;
  pipeline: string;
  at: number;
  level: string;
  message: string;
}

/** Secrets, endpoints, alert recipients and settings. `sealed` is encrypted, and `shown` is fit to show. */
interface VaultTable {
  kind: string;
  name: string;
  shown: string;
  sealed: string;
  created_at: number;
}

interface TokensTable {
  name: string;
  digest: string;
  read_only: number;
  created_at: number;
}

/** A browser that is signed in, or a one-time code for one. It lasts no longer than the token that it came from. */
interface SessionsTable {
  digest: string;
  kind: 'code' | 'session';
  token_digest: string;
  /** The machine and folder whose own token that is; null for a named token. */
  home: string | null;
  expires_at: number;
}

/** What a pipeline did in the `step` seconds from `at`, in epoch seconds. A quiet stretch is one row, up to `until`. */
interface MetricsTable {
  pipeline: string;
  step: number;
  at: number;
  until: number;
  rows: number;
  /** Blocks behind. */
  lag: number;
  reorgs: number;
}

/** One alert for one recipient. */
interface AlertsTable {
  id: Generated<number>;
  pipeline: string;
  kind: string;
  subject: string;
  body: string;
  recipient: string;
  attempts: number;
  /** When to try next; null once it has been sent or given up. */
  due_at: number | null;
  error: string | null;
  created_at: number;
}

/** What is known of an endpoint, each as JSON: how it stands, why it is distrusted, and what has been alerted on. */
interface EndpointsTable {
  chain: string;
  endpoint: string;
  standing: Generated<string | null>;
  distrusted: Generated<string | null>;
  alerted: Generated<string | null>;
}

/** A long job that a cluster keeps on one worker at a time. */
interface DutiesTable {
  /** New at each start, so that nothing of an earlier one is taken for it. */
  id: string;
  kind: string;
  name: string;
  /** What it takes of its worker's capacity. */
  bytes: number;
  worker: string | null;
  running: number;
  halted: number;
  /** JSON, as is how its last run ended. */
  report: string | null;
  exit: string | null;
}

/** A file with some of the answers that one stage has given on one chain. */
interface AnswerFilesTable {
  id: Generated<number>;
  pipeline: string;
  /** Named for the chain and the stage. */
  folder: string;
  file: string;
  from_block: number;
  to_block: number;
  rows: number;
  /** 1 once a later file has its answers too. */
  merged: number;
}

export interface Tables {
  /** These two are only in a cluster's catalog. `seen_at` is by the database's clock. */
  workers: {
    id: string;
    name: string;
    capacity: number;
    concurrency: number;
    draining: number;
    started_at: number;
    seen_at: number;
  };
  duties: DutiesTable;
  endpoints: EndpointsTable;
  /** JSON-RPC calls of this month. `day` is in UTC. */
  calls: { chain: string; endpoint: string; day: string; method: string; purpose: string; calls: number };
  pipelines: PipelinesTable;
  /** For the name of each deleted pipeline, its last epoch, up to which positions are void, and its sinks' checkpoints. */
  deleted: { pipeline: string; epoch: number; checkpoints: string | null };
  snapshots: SnapshotsTable;
  logs: LogsTable;
  vault: VaultTable;
  tokens: TokensTable;
  sessions: SessionsTable;
  metrics: MetricsTable;
  alerts: AlertsTable;
  /** One row, in a cluster. */
  cluster_key: { key_check: string };
  /** Each embedded home that has begun to move into this cluster. */
  moves: { id: string; done: number };
  format: { version: number };
  versions: VersionsTable;
  lanes: LanesTable;
  entries: EntriesTable;
  keyed_rows: KeyedRowsTable;
  members: MembersTable;
  set_aside: SetAsideTable;
  answer_files: AnswerFilesTable;
  /** One row. The id tells its storage and its names in Temporal from others'; `marked` is 1 once the storage bears it. */
  cluster: { id: string; marked: number };
  collections: CollectionsTable;
  segments: SegmentsTable;
  retired: RetiredTable;
  upkeep: UpkeepTable;
  /** Which checks have been found to hold on a chain, and which not to. */
  chain_facts: { chain: string; chain_id: number; fact: string };
  /** The last checks of each chain. `report` is JSON. */
  checks: { id: Generated<number>; chain: string; report: string };
}

/** The open catalog, or a transaction on it. */
export type Catalog = Kysely<Tables>;
