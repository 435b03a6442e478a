import type { InputOf, OutputOf } from '../api/client.ts';
import { nodeId } from '../graph/layout.ts';

export type Parts = OutputOf<'draftParts'>;
export type Form = Parts['forms'][number];
export type FormField = Form['fields'][number];
export type Section = Form['section'];
export type Edit = InputOf<'editDraft'>['edits'][number];
export type Outline = NonNullable<OutputOf<'editDraft'>['outline']>;
export type DraftNode = Outline['nodes'][number];
export type NodeName = Pick<DraftNode, 'section' | 'name'>;
export type Check = OutputOf<'checkDraft'>;
export type Problem = Check['problems'][number];
export type Column = Check['columns'][number]['columns'][number];

export const KINDS = { sources: 'source', transforms: 'transform', sinks: 'sink' } as const;

export const nameOf = ({ section, name }: NodeName): NodeName => ({ section, name });

export const idOf = ({ section, name }: NodeName): string => nodeId(name, section === 'sinks');

export const isAt = ({ path }: Problem, { section, name }: NodeName): boolean =>
  path[0] === section && path[1] === name;
