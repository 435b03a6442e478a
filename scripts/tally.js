// Usage: node scripts/tally.js VITEST_JSON_REPORT [FAILED_STEP...]
// The verdict of a CI run, in which a test that did not run has failed.
import { existsSync, readFileSync } from 'node:fs';

const [report, ...failedSteps] = process.argv.slice(2);
const files = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')).testResults : [];
const tests = files.flatMap((file) => file.assertionResults);
const isFailed = ({ status }) => status === 'failed';

const broken = [
  ...tests.filter(isFailed).map(({ fullName }) => `failed: ${fullName}`),
  ...files
    .filter((file) => isFailed(file) && !file.assertionResults.some(isFailed))
    .map(({ name }) => `failed: ${name}`),
];
const failures = [
  ...broken,
  ...tests.filter((test) => test.status !== 'passed' && !isFailed(test)).map(({ fullName }) => `skipped: ${fullName}`),
  // The test step counts by itself only where no test explains its failure.
  ...failedSteps.filter((step) => step !== 'test' || broken.length === 0).map((step) => `failed: npm run ${step}`),
  ...(tests.length === 0 ? ['failed: no test ran'] : []),
];

for (const failure of failures) console.log(failure);
console.log(`${tests.filter(({ status }) => status === 'passed').length} passed, ${failures.length} failed`);
process.exitCode = failures.length > 0 ? 1 : 0;
