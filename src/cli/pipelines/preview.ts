import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { critical } from '../../base/errors.ts';
import { count, plural } from '../../base/units.ts';
import { Chains } from '../../control/chains/chains.ts';
import { type NodePreview, type Preview, preview, type Trial } from '../../control/preview.ts';
import { readSecretsOf } from '../../control/secrets/secrets.ts';
import { takeVariables } from '../../control/secrets/variables.ts';
import { openStore } from '../../control/store.ts';
import { readDocument } from '../../definition/load.ts';
import { openHome } from '../../storage/home.ts';
import { type Printing, show } from '../terminal/output.ts';
import { printable, tableText } from '../terminal/table.ts';
import { engineFor, loadPlan } from './load-plan.ts';

const CELL_LENGTH_MAX = 80;

function cellOf(value: unknown): string | null {
  if (value === null) return null;
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text.length > CELL_LENGTH_MAX ? `${text.slice(0, CELL_LENGTH_MAX - 1)}…` : text;
}

async function describeNode({ name, kind, total, rows, error }: NodePreview): Promise<string> {
  if (error) return `${kind} ${name} fails: ${printable(error)}`;
  const heading = `${kind} ${name}: ${plural(total, 'row')}`;
  if (!rows[0]) return heading;
  const table = await tableText(
    Object.keys(rows[0]),
    rows.map((row) => Object.values(row).map(cellOf)),
  );
  return `${heading}${total > rows.length ? `, the first ${rows.length}` : ''}\n${table}`;
}

async function describePreview({ blocks, nodes }: Preview): Promise<string[]> {
  const read = blocks.map(({ chain, from, to }) => `blocks ${count(from)} to ${count(to)} of ${chain}`).join(' and ');
  const isBare = nodes.some(({ total, error }) => total === 0 && !error);
  const parts = [
    `A trial over ${read}. No sink is written to.`,
    ...(await Promise.all(nodes.map(describeNode))),
    ...(isBare ? ['For other blocks, give --from BLOCK or a larger --blocks.'] : []),
  ];
  return [parts.join('\n\n')];
}

export async function previewFile(file: string, flags: Printing & Trial): Promise<void> {
  const home = openHome(process.env);
  const { definition, plan, engine } = await loadPlan(await readDocument(file), (loaded) => engineFor(home, loaded));
  const store = await openStore(home, process.env);
  // Not the pipeline's own, which it empties when it starts.
  const scratch = await mkdtemp(join(home.root, 'preview-'));
  const chains = new Chains(store, engine, scratch);
  try {
    const ofTransforms = { ...definition, sinks: [] };
    const secrets = { ...(await readSecretsOf(store, ofTransforms)), ...takeVariables(ofTransforms, process.env) };
    const chain = (name: string) => chains.get(name);
    const found = await preview(
      { engine, scratch, definition, plan, chain, secrets, lake: home.lake, files: home.files },
      flags,
    );
    await show(flags, found, () => describePreview(found));
    const failed = found.nodes.find(({ error }) => error);
    if (failed) {
      throw critical(`${failed.name} fails on these blocks.`, {
        hint: 'Its cause is shown above. In SQL, TRY_CAST, COALESCE or a WHERE may mend it.',
      });
    }
  } finally {
    await chains.close();
    engine.close();
    await store.catalog.destroy();
    await rm(scratch, { recursive: true, force: true });
  }
}
