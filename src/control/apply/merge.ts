import { textOf } from '../../base/text.ts';
import { type Fields, isFields } from '../../definition/check-keys.ts';
import { type Definition, SECTIONS } from '../../definition/definition.ts';
import { modernize } from '../../definition/dialects.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { DEFAULT_SIZE } from '../../definition/sizes.ts';
import { toDefinition } from '../../definition/to-definition.ts';
import { withCredentials } from '../secrets/masking.ts';

/** Keys that say what to do now, and are not kept. */
const OF_THE_REQUEST = [
  'status',
  'version',
  'restart',
  'save_progress',
  'use_latest_snapshot',
  'skip_transform_validation',
  'from_snapshot_id',
  'update_only',
  '$schema',
];

export interface Merged {
  /** What to keep. */
  data: Fields;
  /** Its `status` is the file's. */
  definition: Definition;
  asks: { restart: boolean; updateOnly: boolean; saveProgress: boolean | null; fromSnapshot: string | null };
}

function flag(file: Fields, key: string): boolean | null {
  const text = textOf(file[key]).toLowerCase();
  if (text === '' || text === 'true' || text === 'false') return text === '' ? null : text === 'true';
  throw new DefinitionError([
    { path: [key], message: 'this must be true or false', hint: `Write ${key}: true or ${key}: false.` },
  ]);
}

/** A file's keys in the shape that is kept, whatever its dialect. */
export function fieldsOf(file: unknown): Fields | undefined {
  const { data, problems } = modernize(file);
  if (problems.length > 0) throw new DefinitionError(problems);
  return isFields(data) ? data : undefined;
}

export const isPartial = (file: Fields | undefined): boolean => !SECTIONS.some((key) => file?.[key] != null);

/** Lays a file over what is kept. A file with no section changes only its own keys; one with any gives the whole graph. */
export function mergeFile(file: unknown, kept: Fields | undefined, cwd: string): Merged {
  const given = withCredentials(fieldsOf(file), kept) as Fields | undefined;
  // The sections that "pipeline update" is given do not say their dialect.
  const replaced: readonly string[] = given?.update_only ? SECTIONS : [...SECTIONS, 'apiVersion', 'job'];
  const base = Object.entries(kept ?? {}).filter(
    ([key]) => isPartial(given) || !replaced.includes(key) || given?.[key],
  );
  const whole: Fields = { ...Object.fromEntries(base), ...given };
  whole.resource_size ??= kept?.resource_size ?? DEFAULT_SIZE;
  const definition = toDefinition(given ? whole : file, { cwd });

  const data = structuredClone(
    Object.fromEntries(Object.entries(whole).filter(([key]) => !OF_THE_REQUEST.includes(key))),
  );
  data.resource_size = definition.resourceSize;
  // The server's folder is not the user's.
  for (const sink of definition.sinks)
    if ('path' in sink) Object.assign((data.sinks as Fields)[sink.name] as Fields, { path: sink.path });

  const [saveProgress, useLatest] = [flag(whole, 'save_progress'), flag(whole, 'use_latest_snapshot')];
  const byFlags = useLatest === false ? 'none' : useLatest && saveProgress === false ? 'last' : null;
  const fromSnapshot = whole.from_snapshot_id == null ? byFlags : textOf(whole.from_snapshot_id);
  return {
    data,
    definition,
    asks: {
      restart: flag(whole, 'restart') ?? false,
      updateOnly: flag(whole, 'update_only') ?? false,
      saveProgress,
      fromSnapshot,
    },
  };
}
