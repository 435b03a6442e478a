import type { Catalog } from '../../catalog/schema.ts';
import type { Definition } from '../../definition/definition.ts';
import { destinationOf } from '../../definition/sink-types/sinks.ts';

/**
 * Hands the lane of a sink that has left the file to a new one with the same table, which is that sink renamed.
 * Answers the first name of each sink that has had another.
 */
export function followRenames(catalog: Catalog, { name: pipeline, sinks }: Definition): Promise<Map<string, string>> {
  return catalog.transaction().execute(async (db) => {
    const lanes = await db
      .selectFrom('lanes')
      .select(['id', 'sink', 'former'])
      .where('pipeline', '=', pipeline)
      .execute();
    for (const lane of lanes.filter(({ sink }) => !sinks.some(({ name }) => name === sink))) {
      const versions = await db
        .selectFrom('versions')
        .select('definition')
        .where('pipeline', '=', pipeline)
        .orderBy('version')
        .execute();
      const table = destinationOf(
        versions
          .flatMap(({ definition }) => (JSON.parse(definition) as Definition).sinks)
          .findLast(({ name }) => name === lane.sink),
      );
      const heir = sinks.find(
        (sink) => table && destinationOf(sink) === table && !lanes.some((other) => other.sink === sink.name),
      );
      if (!heir) continue;
      const renamed = { sink: heir.name, former: JSON.stringify([...JSON.parse(lane.former), lane.sink]) };
      await db.updateTable('lanes').set(renamed).where('id', '=', lane.id).execute();
      Object.assign(lane, renamed);
    }
    return new Map(lanes.map(({ sink, former }) => [sink, (JSON.parse(former) as string[])[0] ?? sink]));
  });
}
