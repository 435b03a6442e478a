import type { Catalog } from '../../catalog/schema.ts';
import type { WriterRow } from '../../sinks/common/position.ts';
import type { Sighting } from '../../sinks/sink.ts';
import type { Stored } from '../delivery/courier.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Log } from '../progress.ts';
import type { Selecting } from './selections.ts';

export interface Resumption extends Selecting {
  catalog: Catalog;
  outbox: Outbox;
  /** What each sink says that it holds. */
  stored: ReadonlyMap<string, Stored>;
  sightings: ReadonlyMap<string, Sighting | undefined>;
  /** The positions that each sink's table has, of any pipeline. */
  writers: ReadonlyMap<string, WriterRow[] | undefined>;
  log: Log;
}
