// Every workflow. This code runs in Temporal's sandbox, and may import only types from the rest of the program.
export { range } from './chains/range-workflow.ts';
export { keep } from './keep-workflow.ts';
