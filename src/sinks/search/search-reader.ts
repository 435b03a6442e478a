import { appendFile, writeFile } from 'node:fs/promises';
import { transient } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import type { SearchSinkDefinition } from '../../definition/sink-types/search.ts';
import { quoteText } from '../../engine/quote.ts';
import { type CopiedView, copiedView } from '../audit/copied-view.ts';
import { writersIn } from '../audit/reading.ts';
import { type Repair, TAG, type TableReader, type TableView } from '../audit/table-reader.ts';
import { removeRowFile } from '../common/row-file.ts';
import type { SinkContext } from '../sink.ts';
import { documentOf, idOf, jsonOf, sendBulk, writeBulkFile } from './bulk.ts';
import { Cluster } from './cluster.ts';
import { findIndex, pathOf } from './mapping.ts';
import { documentVersion, readBookmarks } from './positions.ts';

const PAGE = { size: 2000, sort: ['_doc'], version: true, seq_no_primary_term: true };
const SCROLL_LIFE = '5m';

interface Page {
  _scroll_id: string;
  timed_out: boolean;
  _shards: { failed: number };
  hits: { hits: unknown[] };
}

type Facts = Pick<TableView, 'name' | 'isCreated' | 'position' | 'otherWriters'> & { version: number | undefined };

/** Compares each document's `_source`. A locator is the JSON of an action that applies only to the document as seen. */
export class SearchReader implements TableReader {
  readonly #definition: SearchSinkDefinition;
  readonly #context: SinkContext;
  readonly #cluster: Cluster;

  constructor(definition: SearchSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#cluster = new Cluster(definition.secretName, context.secret(definition.secretName));
  }

  async snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    const facts = await this.#facts();
    return withDrafts(this.#context.scratch, (draft) => work(facts && this.#view(facts, draft)));
  }

  async repair({ rows, removals, fence }: Repair): Promise<void> {
    const context = this.#context;
    const facts = await this.#facts();
    if (!facts) throw transient('The index was deleted.');
    await withDrafts(context.scratch, async (draft) => {
      const [held, extras] = [await this.#view(facts, draft).held(), draft()];
      await writeFile(extras, '');
      for await (const page of removals)
        await appendFile(extras, page.map(({ locator }) => `{"delete":${locator}}\n`).join(''));
      const action = `CASE WHEN _cm_locator IS NULL THEN '{"create":{"_id":' || ${idOf(context)} || '}}'
        ELSE '{"index":' || _cm_locator || '}' END`;
      const path = await writeBulkFile(
        context,
        `SELECT ${action} || ${documentOf(context.columns)} FROM (${rows}) b
        LEFT JOIN (SELECT h.row AS _cm_hash, locator AS _cm_locator FROM (${held}) h) ON _cm_hash = b.${TAG}
        WHERE _cm_hash IS NOT NULL OR b.${TAG} = ''`,
      );
      try {
        await fence((await this.#facts())?.position ?? null);
        for (const file of [extras, path]) await sendBulk(this.#cluster, this.#definition.index, file);
        // The writer does not wait. If it has retracted a block meanwhile, the audit starts again and finds the row.
        await fence((await this.#facts())?.position ?? null);
      } finally {
        await removeRowFile(path);
      }
    });
  }

  async close(): Promise<void> {
    this.#cluster.close();
  }

  async #facts(): Promise<Facts | null> {
    const { index, name: sink } = this.#definition;
    const found = await findIndex(this.#cluster, index);
    if (!found) return null;
    const bookmarks = await readBookmarks(this.#cluster, found.uuid);
    const writers = writersIn(bookmarks, { pipeline: this.#context.pipeline, sink });
    const own = bookmarks.find((one) => one.pipeline === this.#context.pipeline && one.sink === sink);
    return {
      name: index,
      isCreated: found.isCreated,
      ...writers,
      version: writers.position ? own?.version : undefined,
    };
  }

  #view({ version, ...facts }: Facts, draft: () => string): CopiedView {
    const { engine, columns, keyRepeats, holdsTotals } = this.#context;
    const pointers = columns.map(({ name }) => quoteText(`/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`));
    const copy = async (): Promise<string> => {
      const path = draft();
      const longest = await this.#scroll(path);
      const hits = `SELECT unnest(hits.hits, max_depth := 2) FROM read_json(${quoteText(path)}, format = 'newline_delimited',
        maximum_object_size = ${longest + 1}, hive_partitioning = false, columns = {hits:
        'STRUCT(hits STRUCT(_id JSON, _version BIGINT, _seq_no BIGINT, _primary_term BIGINT, _source JSON)[])'})`;
      // The index is no snapshot: a running writer's later documents are told by their versions.
      const isLater = version === undefined ? 'false' : `_version >= ${documentVersion(version + 1)}`;
      const isAlone = facts.otherWriters.length === 0;
      const mayChange = isAlone && (keyRepeats || holdsTotals);
      if (mayChange && (await engine.all(`SELECT 1 FROM (${hits}) WHERE ${isLater} LIMIT 1`)).length > 0)
        throw transient('The pipeline changed documents while they were read.', { hint: 'Pause it, and audit again.' });
      return `SELECT json_extract_string(_source, [${pointers.join(', ')}]) AS texts,
        concat('{"_id":', _id, ',"if_seq_no":', _seq_no, ',"if_primary_term":', _primary_term, '}') AS locator
        FROM (${hits}) WHERE NOT (${isAlone} AND ${isLater})`;
    };
    const guesses = columns.map((column) => `json_extract_string(${jsonOf(column)}, '$')`);
    return copiedView(this.#context, { ...facts, guesses, draft, copy });
  }

  /** Writes each page as a line, as it came: JavaScript would round its numbers. Answers the longest line's bytes. */
  async #scroll(path: string): Promise<number> {
    const { index } = this.#definition;
    const [doing, cluster] = [`read the index ${index}`, this.#cluster];
    await cluster.call(doing, `POST ${pathOf(index)}/_refresh`);
    let page = await cluster.call<Page>(doing, `POST ${pathOf(index)}/_search?scroll=${SCROLL_LIFE}`, PAGE);
    try {
      for (let longest = 0; ; ) {
        const { _scroll_id: scroll_id, timed_out, _shards, hits } = page.json;
        if (timed_out || _shards.failed > 0) throw transient(`Some shards of ${index} did not answer.`);
        const line = Buffer.from(`${page.text.replace(/[\r\n]/g, ' ')}\n`);
        await appendFile(path, line);
        longest = Math.max(longest, line.length);
        if (hits.hits.length === 0) return longest;
        page = await cluster.call<Page>(doing, 'POST /_search/scroll', { scroll: SCROLL_LIFE, scroll_id });
      }
    } finally {
      await cluster.call(doing, 'DELETE /_search/scroll', { scroll_id: page.json._scroll_id }).catch(() => undefined);
    }
  }
}
