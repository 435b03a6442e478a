import type { FunctionTable } from './forms.ts';

export const LISTS: FunctionTable = {
  'cardinality(list)': 'len(a)',
};
