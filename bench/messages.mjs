// What the jobs for webhooks, Kafka, SQS and DynamoDB share.
import pLimit from 'p-limit';
import { COLUMNS, inChunks } from './rig.mjs';

/** A row as the sinks have it in JSON. */
export const objectOf = (row) =>
  Object.fromEntries(COLUMNS.map((name, at) => [name, typeof row[at] === 'bigint' ? `${row[at]}` : row[at]]));

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

/** For a server that checks none. */
const credentials = { accessKeyId: 'bench', secretAccessKey: 'bench' };
const region = 'us-east-1';

export const settingsFor = (endpoint) => ({ endpoint, region, credentials, defaultsMode: 'standard' });

export const secretFor = (type) => JSON.stringify({ type, region, ...credentials });

/** A baseline that sends items in packs of a size, so many at once. */
export function sending(items, { size, atOnce }, send) {
  const packs = inChunks(items, size);
  return (place) => () => pLimit(atOnce).map(packs, (pack) => send(pack, place));
}

export const MOTO = `import { startMoto } from './moto.ts';
  const { port, close } = await startMoto();
  const address = 'http://127.0.0.1:' + port`;
