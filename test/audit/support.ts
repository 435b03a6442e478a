export const faults = (missing = 0, changed = 0, extra = 0) => ({ missing, changed, extra });

/** Runs `pipeline audit` in a workspace, and answers its exit code and each sink's report under the sink's name. */
export const auditing =
  (space) =>
  async (...words) => {
    const { code, stdout, stderr } = await space.run('pipeline', 'audit', ...words, '--output', 'json');
    if (!stdout) throw new Error(stderr);
    return { code, ...Object.fromEntries(JSON.parse(stdout).sinks.map((report) => [report.sink, report])) };
  };
