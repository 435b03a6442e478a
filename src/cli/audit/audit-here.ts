// An audit in the command's own process: of a file, or of a pipeline that no running server keeps.
import { rmSync } from 'node:fs';
import { describeEstimate, questionAbout } from '../../control/apply/estimate.ts';
import { estimate, type Starting } from '../../control/apply/starting.ts';
import { type Auditing, audit } from '../../control/audit/audit.ts';
import { inAuditFolder } from '../../control/audit/folder.ts';
import type { AuditOptions, AuditReport } from '../../control/audit/report.ts';
import { subjectOf } from '../../control/audit/subject.ts';
import { Chains } from '../../control/chains/chains.ts';
import { missing } from '../../control/declined.ts';
import { checkedPlan } from '../../control/planning.ts';
import { openStore, type Store } from '../../control/store.ts';
import type { Definition } from '../../definition/definition.ts';
import { readDocument } from '../../definition/load.ts';
import { asSecretName, variablesOf } from '../../definition/variables.ts';
import { lastVersion, pipelinesWithVersions } from '../../pipeline/versions.ts';
import type { Home } from '../../storage/home.ts';
import { engineFor, loadPlan } from '../pipelines/load-plan.ts';
import { isForced, requireYes } from '../terminal/prompts.ts';

type Which = { file: string } | { name: string };

async function lastDefinitionOf({ catalog }: Store, name: string): Promise<Definition> {
  const last = await lastVersion(catalog, name);
  if (last) return last.definition;
  throw missing('pipeline', name, await pipelinesWithVersions(catalog), 'pipeline list');
}

async function load(store: Store, which: Which): ReturnType<typeof loadPlan> {
  const open = (definition: Definition) => engineFor(store.home, definition);
  if ('file' in which) return loadPlan(await readDocument(which.file), open);
  const definition = await lastDefinitionOf(store, which.name);
  const engine = await open(definition);
  return { definition, engine, plan: await checkedPlan(definition, engine) };
}

/** To check a table against a file is to read all its blocks, which costs what a backfill does. */
async function confirmCost(starting: Starting, { chain, from = 0, to }: AuditOptions): Promise<void> {
  const { sources, outputs } = starting.plan;
  const repeats = outputs.some(({ keyScope }) => keyScope === 'history');
  const narrowed = sources.map((source) => {
    if (repeats || source.chain !== (chain ?? source.chain)) return source;
    const ends = [source.toBlock, to].filter((end) => typeof end === 'number');
    return {
      ...source,
      fromBlock: Math.max(from, source.fromBlock),
      toBlock: ends.length > 0 ? Math.min(...ends) : null,
    };
  });
  const costs = await estimate({ ...starting, plan: { ...starting.plan, sources: narrowed } }, { restore: [] }, true);
  const question = typeof costs === 'string' ? null : questionAbout(costs);
  if (!question || typeof costs === 'string') return;
  for (const one of costs) console.error(describeEstimate(one));
  await requireYes(question);
}

/** The folder can be as large as the table. The signal is raised again, as a plain exit would wait for queries. */
function removeOnSignal(folder: string): void {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
      process.kill(process.pid, signal);
    });
  }
}

export async function auditHere(
  home: Home,
  which: Which,
  { force, ...auditing }: Omit<Auditing, 'subject'> & { force: boolean | undefined },
): Promise<AuditReport> {
  const store = await openStore(home, process.env);
  const { definition, plan, engine } = await load(store, which);
  try {
    return await inAuditFolder(home, definition.name, async (scratch) => {
      removeOnSignal(scratch);
      const starting = { store, engine, scratch, definition, plan, chains: new Chains(store, engine, scratch) };
      try {
        if ('file' in which && !isForced(force)) await confirmCost(starting, auditing.options);
        const subject = await subjectOf(starting);
        // Only those of a sink that is read are needed, and its reader names any that is missing.
        for (const { name } of variablesOf(definition))
          if (process.env[name]) subject.secrets[asSecretName(name)] = process.env[name];
        return await audit({ ...auditing, subject });
      } finally {
        await starting.chains.close();
      }
    });
  } finally {
    engine.close();
    await store.catalog.destroy();
  }
}
