import * as z from 'zod';
import { MirrorError } from '../base/errors.ts';
import { oneOf, parseColumns, parseFlag, parseName } from './values.ts';

// What the schemas are made of.
// A key's description serves twice: in editors, and as the hint of an error that has no better one.

/** Runs a parser as a zod transform, keeping the hint of its error. */
export const checked =
  <In, Out>(parse: (value: In) => Out) =>
  (value: In, context: z.RefinementCtx): Out => {
    try {
      return parse(value);
    } catch (error) {
      if (!(error instanceof MirrorError)) throw error;
      context.addIssue({ code: 'custom', message: error.message, params: { hint: error.hint } });
      return z.NEVER;
    }
  };

/** YAML reads `table: 2024` as a number. */
export const scalar = z.union([z.string(), z.number()], 'must be text');
export const text = <Out>(parse: (typed: string) => Out, meta: z.GlobalMeta = {}) =>
  scalar.meta(meta).transform(checked((value) => parse(String(value))));
export const choice = <Word extends string>(words: readonly Word[]) => text(oneOf(words), { examples: [...words] });
export const flag = z.union([z.boolean(), z.string()], 'must be true or false').transform(checked(parseFlag));
export const accepted = (why: string) => z.unknown().optional().describe(`Accepted and not used: ${why}.`);

export const hosting = accepted("only Goldsky's hosting has a use for it");
export const batching = accepted('batches are sized automatically');
export const deduplicate = accepted('a batch always has one row for each key');
export const label = accepted('a label');

export const description = scalar.transform(String).nullish().describe('A note for people.');

export const primaryKey = z
  .union([z.string(), z.array(z.string())], 'must be column names')
  .transform(checked(parseColumns))
  .nullish()
  .describe('The column that identifies a row, or several with commas between. By default, the key of the input.');

export const from = text(parseName).describe('The name of the source or transform whose rows it receives.');

export const everyNode = { description, display_name: label, telemetry: hosting, parallelism: hosting };
