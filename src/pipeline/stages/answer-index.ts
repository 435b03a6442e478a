import type { Catalog, Tables } from '../../catalog/schema.ts';

export type AnswerFile = Pick<Tables['answer_files'], 'file' | 'from_block' | 'to_block' | 'rows'>;

/** Says which files hold one stage's answers on one chain. */
export interface AnswerIndex {
  within(blocks: { from: number; to: number }): Promise<AnswerFile[]>;
  /** Newest first. */
  newest(count: number): Promise<AnswerFile[]>;
  /** Names a file in place of others. Answers the files that can be removed. */
  add(added: AnswerFile, parts: readonly AnswerFile[]): Promise<string[]>;
}

/** Through an owner's catalog, so that one that has been fenced adds no second answer to a row. */
export function catalogIndex(catalog: Catalog, own: { pipeline: string; folder: string }): AnswerIndex {
  const standing = catalog
    .selectFrom('answer_files')
    .select(['file', 'from_block', 'to_block', 'rows'])
    .where((is) => is.and({ ...own, merged: 0 }));
  return {
    within: ({ from, to }) => standing.where('to_block', '>=', from).where('from_block', '<=', to).execute(),
    newest: (count) => standing.orderBy('id', 'desc').limit(count).execute(),
    add: (added, parts) =>
      catalog.transaction().execute(async (db) => {
        await db
          .insertInto('answer_files')
          .values({ ...own, ...added, merged: 0 })
          .execute();
        if (parts.length === 0) return [];
        // Parts stay until the next merge, for the queries that are reading them.
        const spent = await db
          .deleteFrom('answer_files')
          .where((is) => is.and({ ...own, merged: 1 }))
          .returning('file')
          .execute();
        await db
          .updateTable('answer_files')
          .set({ merged: 1 })
          .where((is) => is.and(own))
          .where(
            'file',
            'in',
            parts.map(({ file }) => file),
          )
          .execute();
        return spent.map(({ file }) => file);
      }),
  };
}

/** For a trial, which is too short for merging to pay. */
export function memoryIndex(): AnswerIndex {
  const files: AnswerFile[] = [];
  return {
    within: async () => files,
    newest: async () => [],
    async add(added) {
      files.push(added);
      return [];
    },
  };
}
