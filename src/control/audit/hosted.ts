import type { Catalog } from '../../catalog/schema.ts';
import { openEngine } from '../../engine/engine.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import type { Home } from '../../storage/home.ts';
import { budgetOf } from '../budget.ts';
import { type AuditSpec, chainThrough, type ServerCalls } from '../hosts/channel.ts';
import { checkedPlan } from '../planning.ts';
import { audit } from './audit.ts';
import { inAuditFolder } from './folder.ts';
import type { AuditReport } from './report.ts';

/** An audit in one of the server's processes, which reaches its chains through the server. */
export function auditInHost(
  { definition, secrets, options }: AuditSpec,
  { home, catalog, server }: { home: Home; catalog: Catalog; server: ServerCalls },
): Promise<AuditReport> {
  const chain = async (name: string): Promise<ChainService> => chainThrough(server, name);
  return inAuditFolder(home, definition.name, async (scratch) => {
    const { answers } = home.pipeline(definition.name);
    const { lake, files } = home;
    const engine = await openEngine({ ...budgetOf(definition.resourceSize), folders: [scratch, lake, answers], files });
    try {
      const plan = await checkedPlan(definition, engine);
      const subject = { definition, plan, secrets, catalog, engine, scratch, chain, answers, lake, files };
      return await audit({ subject, options, onProgress: (text) => void server.auditing(text) });
    } finally {
      engine.close();
    }
  });
}
