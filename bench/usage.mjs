// Loaded into the program with `--import`, it prints what the process has used as its last line.
import { readFileSync } from 'node:fs';

/** On Linux, `maxRSS` starts from the peak of whichever process started this one. */
const peakKb = () =>
  process.platform === 'linux'
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
    : process.resourceUsage().maxRSS;

process.on('exit', () => {
  const { user, system } = process.cpuUsage();
  const usage = { cpuSeconds: Math.round((user + system) / 1e5) / 10, peakMb: Math.round(peakKb() / 1024) };
  console.log(`\f${JSON.stringify(usage)}`);
});
