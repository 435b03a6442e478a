#!/usr/bin/env node
import { exit } from '../base/exit.ts';
import { program } from './program.ts';
import { describeFailure } from './terminal/failure.ts';

// Read when DuckDB loads. With an arena for each thread, its allocator would hold more memory.
process.env.DUCKDB_JE_MALLOC_CONF ??= 'narenas:1';

function fail(error: unknown): Promise<never> {
  process.stderr.write(`${describeFailure(error)}\n`);
  return exit(1);
}

process.on('uncaughtException', fail);
// Whoever writes sees the failure in its own callback; a reader that left early is no crash.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

await program.parseAsync().catch(fail);
// A node that never finishes closing a socket must not keep the process alive.
process.stdout.write('', () => void exit());
