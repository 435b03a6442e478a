import { formsOf } from './forms.ts';
import { LISTS } from './lists.ts';
import { TEXT } from './text.ts';
import { TIME } from './time.ts';

/** The functions of Mirror's and Turbo's SQL that DuckDB lacks, or that mean something else there. */
export const FUNCTIONS = formsOf(TEXT, TIME, LISTS);
