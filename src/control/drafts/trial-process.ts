import { mkdir } from 'node:fs/promises';
import { die } from '../../base/exit.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import { openHome } from '../../storage/home.ts';
import { withAbis } from '../abis/abis.ts';
import { budgetOf, processBytesMax } from '../budget.ts';
import { chainThrough, type ServerCalls } from '../hosts/channel.ts';
import { serveInSandbox } from '../hosts/sandbox.ts';
import { checkedPlan } from '../planning.ts';
import { preview } from '../preview.ts';
import { definitionOf, survey } from './survey.ts';
import type { TrialCalls } from './trials.ts';

// The process in which drafts are planned and previewed. It has no catalog, and reaches chains through the server.

const BUDGET = budgetOf('xs');
const WATCH_MS = 100;
const { lake, files } = openHome(process.env);

async function withEngine<T>(folders: string[], work: (engine: Engine) => Promise<T>): Promise<T> {
  const engine = await openEngine({ ...BUDGET, folders, files });
  return work(engine).finally(() => engine.close());
}

const server: Pick<ServerCalls, 'chain'> = serveInSandbox<TrialCalls, Pick<ServerCalls, 'chain'>>({
  survey: (data: Fields) => withEngine([], (engine) => survey(data, engine)),
  async preview({ data, secrets, trial, scratch }) {
    await mkdir(scratch, { recursive: true });
    return withEngine([scratch, lake], async (engine) => {
      const access = { cwd: process.cwd(), network: { variable: (name: string) => secrets[name] } };
      const definition = await withAbis(definitionOf(data), engine, access);
      const plan = await checkedPlan(definition, engine);
      const chain = async (name: string) => chainThrough(server, name);
      return preview({ definition, plan, engine, scratch, lake, files, chain, secrets }, trial);
    });
  },
});

setInterval(() => process.memoryUsage.rss() > processBytesMax([BUDGET.memoryBytes]) && die(), WATCH_MS);
