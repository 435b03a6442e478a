export const restarted = (pipelines: readonly string[]): string =>
  pipelines.length > 0 ? ` It reaches ${pipelines.join(', ')}.` : '';
export const orphaned = (pipelines: readonly string[]): string =>
  pipelines.length > 0 ? ` These pipelines still name it: ${pipelines.join(', ')}.` : '';
