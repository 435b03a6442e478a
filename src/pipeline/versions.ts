import type { Catalog } from '../catalog/schema.ts';
import type { Definition } from '../definition/definition.ts';

/** What decides a pipeline's rows. Its description, size and status do not. */
export const identityOfGraph = ({ dialect, sources, transforms, sinks, abis }: Definition): string =>
  JSON.stringify([dialect, sources, transforms, sinks, abis]);

export async function lastVersion(
  catalog: Catalog,
  pipeline: string,
): Promise<{ version: number; definition: Definition } | undefined> {
  const last = await catalog
    .selectFrom('versions')
    .select(['version', 'definition'])
    .where('pipeline', '=', pipeline)
    .orderBy('version', 'desc')
    .limit(1)
    .executeTakeFirst();
  return last && { ...last, definition: JSON.parse(last.definition) as Definition };
}

/** Keeps a definition, and answers its version: the last one's if its graph is the same, else the next. */
export async function recordVersion(catalog: Catalog, definition: Definition, now: number): Promise<number> {
  const text = JSON.stringify(definition);
  const last = await lastVersion(catalog, definition.name);
  if (last && identityOfGraph(last.definition) === identityOfGraph(definition)) return last.version;
  const version = (last?.version ?? 0) + 1;
  await catalog
    .insertInto('versions')
    .values({ pipeline: definition.name, version, definition: text, created_at: now })
    .execute();
  return version;
}

export async function readVersion(catalog: Catalog, pipeline: string, version: number): Promise<Definition> {
  const { definition } = await catalog
    .selectFrom('versions')
    .select('definition')
    .where((is) => is.and({ pipeline, version }))
    .executeTakeFirstOrThrow();
  return JSON.parse(definition) as Definition;
}

/** The ABIs of a pipeline's last version. */
export async function lastAbis(catalog: Catalog, pipeline: string): Promise<Definition['abis']> {
  return (await lastVersion(catalog, pipeline))?.definition.abis ?? {};
}

/** The names of the pipelines that have been applied to a server, or run without one. */
export async function pipelinesWithVersions(catalog: Catalog): Promise<string[]> {
  const rows = await catalog.selectFrom('versions').select('pipeline').distinct().orderBy('pipeline').execute();
  return rows.map(({ pipeline }) => pipeline);
}
