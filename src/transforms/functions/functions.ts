import { MEMBERSHIP } from '../stages/membership.ts';
import { ARROW } from './arrow.ts';
import { BYTES } from './bytes.ts';
import { DECODING } from './decoding.ts';
import { formsOf } from './forms.ts';
import { JSON_FUNCTIONS } from './json.ts';
import { LISTS } from './lists.ts';
import { NUMBERS } from './numbers.ts';
import { STRUCTS } from './structs.ts';
import { TEXT } from './text.ts';
import { TIME } from './time.ts';

/** The functions of Mirror's and Turbo's SQL that DuckDB lacks, or that mean something else there. */
export const FUNCTION_TABLES = {
  MEMBERSHIP,
  NUMBERS,
  TEXT,
  BYTES,
  TIME,
  LISTS,
  STRUCTS,
  JSON_FUNCTIONS,
  ARROW,
  DECODING,
};

export const FUNCTIONS = formsOf(...Object.values(FUNCTION_TABLES));
