// The tables and indexes of the catalog's first format. schema.ts says what each holds.

import { sql } from 'kysely';
import type { Catalog } from './schema.ts';
import { isPostgres, type Statement, table } from './table-builder.ts';

function indexesOfMembers(db: Catalog): Statement[] {
  const members = db.schema.createIndex('members_by_block').on('members').columns(['lane', 'chain', 'block']);
  if (!isPostgres(db)) return [members.column('value')];
  return [
    members,
    // A value may be too long for a B-tree.
    db.schema.createIndex('members_by_value').on('members').using('hash').column('value'),
  ];
}

function lakeAndOutbox(db: Catalog): Statement[] {
  // With the lane first, Postgres would read a whole lane to find some keys whenever it took the lane for small.
  const keyedBy = isPostgres(db) ? ['key', 'lane'] : ['lane', 'key'];
  return [
    table(db, 'versions', {
      pipeline: 'text',
      version: 'integer',
      definition: 'text',
      data: 'text?',
      created_at: 'bigint',
    }).addPrimaryKeyConstraint('versions_key', ['pipeline', 'version']),
    table(db, 'lanes', {
      id: 'id',
      pipeline: 'text',
      sink: 'text',
      former: 'text',
      checkpoint: 'text',
      acked_entry: 'bigint',
      acked_checkpoint: 'text?',
      emptied_at: 'bigint?',
    }).addUniqueConstraint('lanes_name', ['pipeline', 'sink']),
    table(db, 'entries', {
      lane: 'integer',
      entry: 'bigint',
      version: 'integer',
      chain: 'text',
      from_block: 'bigint',
      standing_to: 'bigint',
      links: 'text',
      sources: 'text',
      revision: 'bigint',
      rows: 'bigint',
      file: 'text?',
      parcel: 'text?',
    }).addPrimaryKeyConstraint('entries_key', ['lane', 'entry']),
    db.schema.createIndex('entries_by_start').on('entries').columns(['lane', 'chain', 'from_block']),
    db.schema.createIndex('entries_by_end').on('entries').columns(['lane', 'chain', 'standing_to']),
    db.schema
      .createIndex('entries_unsettled')
      .on('entries')
      .columns(['lane', 'entry'])
      .where(sql<boolean>`parcel is not null`),
    table(db, 'keyed_rows', {
      lane: 'integer',
      key: 'text',
      long_key: 'text?',
      chain: 'text',
      slot: 'bigint',
      block: 'bigint',
      rank: 'text',
      row: 'text',
    }).addPrimaryKeyConstraint('keyed_rows_key', [...keyedBy, 'chain', 'slot']),
    db.schema
      .createIndex('keyed_rows_unsettled')
      .on('keyed_rows')
      .columns(['lane', 'chain', 'slot'])
      .where(sql<boolean>`slot >= 0`),
    table(db, 'members', {
      lane: 'integer',
      chain: 'text',
      table: 'text',
      value: 'text',
      block: 'bigint',
      kind: 'text',
      born: 'integer',
      died: 'integer',
      mends: 'integer',
    }),
    ...indexesOfMembers(db),
    table(db, 'set_aside', {
      id: 'id',
      lane: 'integer',
      stage: 'text',
      identity: 'text',
      chain: 'text',
      block: 'bigint',
      cause: 'text',
      row: 'text',
      replay: 'integer',
      alerted: 'integer',
      created_at: 'bigint',
    }),
    db.schema.createIndex('set_aside_by_block').on('set_aside').columns(['lane', 'chain', 'block']),
    db.schema.createIndex('set_aside_by_replay').on('set_aside').columns(['lane', 'chain', 'replay']),
    table(db, 'answer_files', {
      id: 'id',
      pipeline: 'text',
      folder: 'text',
      file: 'text',
      from_block: 'bigint',
      to_block: 'bigint',
      rows: 'bigint',
      merged: 'integer',
    }),
    db.schema
      .createIndex('answer_files_by_block')
      .on('answer_files')
      .columns(['pipeline', 'folder', 'merged', 'to_block']),
    table(db, 'cluster', { id: 'text', marked: 'integer' }),
    table(db, 'collections', {
      id: 'id',
      chain: 'text',
      chain_id: 'bigint',
      table: 'text',
      filter: 'text',
    }),
    // A filter may be too long for an index of Postgres.
    db.schema.createIndex('collections_by_chain').on('collections').columns(['chain', 'chain_id', 'table']),
    table(db, 'segments', {
      id: 'id',
      collection: 'integer',
      from_block: 'bigint',
      to_block: 'bigint',
      fetched_to: 'bigint',
      links: 'text',
      level: 'text',
      endpoint: 'text',
      rows: 'bigint',
      weight: 'bigint',
      file: 'text?',
      bytes: 'bigint',
      digest: 'text?',
      confirmed: 'integer',
      absence: 'text?',
      fingerprint: 'text?',
      read_at: 'bigint',
      created_at: 'bigint',
    }),
    db.schema.createIndex('segments_by_block').on('segments').columns(['collection', 'to_block']),
    db.schema
      .createIndex('segments_held')
      .on('segments')
      .columns(['collection', 'to_block', 'from_block', 'bytes'])
      .where(sql<boolean>`absence is null`),
    table(db, 'retired', {
      id: 'id',
      collection: 'integer',
      from_block: 'bigint',
      to_block: 'bigint',
      file: 'text?',
      reason: 'text',
      created_at: 'bigint',
    }),
    db.schema.createIndex('retired_by_reason').on('retired').columns(['reason', 'id']),
    table(db, 'chain_facts', {
      chain: 'text',
      chain_id: 'bigint',
      fact: 'text',
    }).addPrimaryKeyConstraint('chain_facts_key', ['chain', 'chain_id', 'fact']),
    table(db, 'upkeep', {
      chain: 'text',
      chain_id: 'bigint',
      checked_at: 'bigint',
      failed_at: 'bigint?',
      doubted_at: 'bigint?',
      final: 'bigint?',
      settled: 'bigint?',
    }).addPrimaryKeyConstraint('upkeep_key', ['chain', 'chain_id']),
    table(db, 'checks', { id: 'id', chain: 'text', report: 'text' }),
  ];
}

function control(db: Catalog): Statement[] {
  return [
    table(db, 'pipelines', {
      name: 'text',
      version: 'integer',
      data: 'text',
      lifecycle: 'text',
      order: 'text?',
      created_at: 'bigint',
      updated_at: 'bigint',
    }).addPrimaryKeyConstraint('pipelines_key', ['name']),
    table(db, 'snapshots', {
      id: 'id',
      pipeline: 'text',
      version: 'integer',
      reason: 'text',
      blocks: 'text',
      created_at: 'bigint',
    }),
    table(db, 'logs', { id: 'id', pipeline: 'text', at: 'bigint', level: 'text', message: 'text' }),
    table(db, 'cluster_key', { key_check: 'text' }),
    table(db, 'moves', { id: 'text', done: 'integer' }),
    table(db, 'deleted', { pipeline: 'text', epoch: 'bigint', checkpoints: 'text?' }),
    db.schema.createIndex('logs_by_pipeline').on('logs').columns(['pipeline', 'id']),
    table(db, 'vault', {
      kind: 'text',
      name: 'text',
      shown: 'text',
      sealed: 'text',
      created_at: 'bigint',
    }).addPrimaryKeyConstraint('vault_key', ['kind', 'name']),
    table(db, 'endpoints', {
      chain: 'text',
      endpoint: 'text',
      standing: 'text?',
      distrusted: 'text?',
      alerted: 'text?',
    }).addPrimaryKeyConstraint('endpoints_key', ['chain', 'endpoint']),
    table(db, 'calls', {
      chain: 'text',
      endpoint: 'text',
      day: 'text',
      method: 'text',
      purpose: 'text',
      calls: 'bigint',
    }).addPrimaryKeyConstraint('calls_key', ['chain', 'endpoint', 'day', 'method', 'purpose']),
    table(db, 'tokens', {
      name: 'text',
      digest: 'text',
      read_only: 'integer',
      created_at: 'bigint',
    }).addPrimaryKeyConstraint('tokens_key', ['name']),
    table(db, 'sessions', {
      digest: 'text',
      kind: 'text',
      token_digest: 'text',
      home: 'text?',
      expires_at: 'bigint',
    }).addPrimaryKeyConstraint('sessions_key', ['digest']),
    table(db, 'metrics', {
      pipeline: 'text',
      step: 'integer',
      at: 'bigint',
      until: 'bigint',
      rows: 'bigint',
      lag: 'bigint',
      reorgs: 'integer',
    }).addPrimaryKeyConstraint('metrics_key', ['pipeline', 'step', 'at']),
    db.schema.createIndex('metrics_by_age').on('metrics').columns(['step', 'until']),
    table(db, 'alerts', {
      id: 'id',
      pipeline: 'text',
      kind: 'text',
      subject: 'text',
      body: 'text',
      recipient: 'text',
      attempts: 'integer',
      due_at: 'bigint?',
      error: 'text?',
      created_at: 'bigint',
    }),
  ];
}

function cluster(db: Catalog): Statement[] {
  return [
    table(db, 'workers', {
      id: 'text',
      name: 'text',
      capacity: 'bigint',
      concurrency: 'integer',
      draining: 'integer',
      started_at: 'bigint',
      seen_at: 'bigint',
    }).addPrimaryKeyConstraint('workers_key', ['id']),
    table(db, 'duties', {
      id: 'text',
      kind: 'text',
      name: 'text',
      bytes: 'bigint',
      worker: 'text?',
      running: 'integer',
      halted: 'integer',
      report: 'text?',
      exit: 'text?',
    }).addPrimaryKeyConstraint('duties_key', ['kind', 'name']),
  ];
}

export async function createFormat1(db: Catalog): Promise<void> {
  for (const statement of [...lakeAndOutbox(db), ...control(db), ...(isPostgres(db) ? cluster(db) : [])])
    await statement.execute();
}
