import type { Command } from 'commander';
import { call } from '../client.ts';
import { type Printing, show, withOutput } from '../terminal/output.ts';
import { showChains } from './chain-list.ts';
import { orphaned, restarted } from './in-use.ts';

interface ChainFlags extends Printing {
  rpc: string[];
  verify?: string;
  headInterval?: string;
}

export function addChainCommands(chain: Command): void {
  for (const [verb, operation, description] of [
    ['add', 'addChain', 'give a chain its endpoints'],
    ['update', 'updateChain', "replace a chain's endpoints, or change its settings; its pipelines restart"],
  ] as const) {
    const command = withOutput(chain.command(`${verb} <name>`)).description(description);
    command[verb === 'add' ? 'requiredOption' : 'option'](
      '--rpc <urls...>',
      "HTTP URLs, and perhaps a WebSocket URL; options follow a #, as in 'URL#role=archive&per-second=25'",
    )
      .option(
        '--verify <level>',
        '"full" proves every block; "default" only samples filtered history; "linked" lets unprovable blocks pass',
      )
      .option('--head-interval <time>', 'read filtered logs at the head by range, this often (10s), or "off"')
      .action(async (name: string, { rpc, verify, headInterval, ...options }: ChainFlags) => {
        const saved = await call(operation, { name, rpc, verify, head_interval: headInterval });
        const check =
          saved.chain_id === null
            ? 'None of them answers now, so the chain id is checked later.'
            : `Its chain id is ${saved.chain_id}.`;
        const done = rpc ? `has its endpoints. ${check}` : 'has its settings.';
        await show(options, saved, () => [`Chain ${saved.name} ${done}${restarted(saved.pipelines)}`]);
      });
  }
  withOutput(chain.command('list'))
    .description("list the chains, with each endpoint's health and calls")
    .action(async (options: Printing) => showChains(options, await call('listChains', {})));
  withOutput(chain.command('remove <name>'))
    .description("forget a chain's endpoints; its data stays in the lake")
    .option('-f, --force', 'also if a pipeline uses it')
    .action(async (name: string, options: Printing & { force?: boolean }) => {
      const removed = await call('removeChain', { name, force: options.force });
      await show(options, removed, () => [`Removed chain ${removed.name}.${orphaned(removed.pipelines)}`]);
    });
}
