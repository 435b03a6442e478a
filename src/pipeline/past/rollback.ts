import { critical } from '../../base/errors.ts';
import { chainNamed } from '../../chain/known-chains.ts';
import type { ChainService, ChainState } from '../../lake/chain-service.ts';
import { type Checkpoint, type Place, tipOf, withTrack } from '../checkpoint.ts';
import type { Cursor } from '../lane.ts';
import type { Ledger } from '../outbox/ledger.ts';
import type { Log, Trouble } from '../progress.ts';

/** An operator's word that a chain has been rolled back to a block. */
export interface Rollback {
  chain: string;
  block: number;
}

/** For so long, endpoints that are all behind are taken to be catching up. */
const SUSPECT_AFTER_MS = 30_000;

export function parseRollback(typed: string, chains: readonly string[]): Rollback {
  const [, name, block] = /^\s*([\w-]+):(\d{1,15})\s*$/.exec(typed) ?? [];
  const chain = chainNamed(name ?? '').name;
  if (chains.includes(chain)) return { chain, block: Number(block) };
  throw critical(`--retract-to needs a chain of the pipeline (${chains.join(', ')}) and a block.`, {
    hint: `Write it as ${chains[0]}:1200, with the last block that stands.`,
  });
}

/** Watches a node whose head is below what has been sent. A lower head alone never takes a row back. */
export class Shortfall {
  trouble: Trouble | null = null;
  readonly #chain: string;
  readonly #log: Log;
  #allBelowSince: number | null = null;
  #toldOf: number | null = null;

  constructor(chain: string, log: Log) {
    this.#chain = chain;
    this.#log = log;
  }

  observe({ head, highest }: ChainState, ours: number, now: number): void {
    const chain = this.#chain;
    this.#allBelowSince = highest !== null && highest < ours ? (this.#allBelowSince ?? now) : null;
    if (head.number >= ours) this.trouble = null;
    else if (now - (this.#allBelowSince ?? now) < SUSPECT_AFTER_MS) {
      const cause = `The endpoint of ${chain} is at block ${head.number}, behind our block ${ours}.`;
      this.trouble = { cause, hint: 'Wait for it to sync, or use another endpoint.', patient: false };
    } else {
      const flag = `--retract-to ${chain}:${highest}`;
      this.trouble = {
        cause: `Suspected rollback of ${chain}: its best endpoint stays at block ${highest}, behind our block ${ours}.`,
        hint: `If the node is syncing, wait. If the chain has gone back, take back the later rows: chainmirror pipeline restart NAME ${flag}, or chainmirror run FILE ${flag}`,
        patient: false,
      };
      if (this.#toldOf !== ours) this.#log('warn', `${this.trouble.cause}\n${this.trouble.hint}`);
      this.#toldOf = ours;
    }
  }
}

/** Only a block whose hash was recorded can show afterwards whether the chain forked still lower. */
async function recordedAtOrBelow(ledger: Ledger, cursor: Cursor, { chain, block }: Rollback): Promise<Place> {
  for await (const page of ledger.standing(cursor, chain, -1)) {
    const below = page.flatMap(({ links }) => links).filter(({ number }) => number <= block);
    const [highest] = below.sort((a, b) => b.number - a.number);
    if (highest) return highest;
  }
  return { number: -1, hash: null };
}

/** Marks a retraction as begun, which the follower then finishes. What a node still holds is left alone. */
export async function rolledBack(
  { ledger, service, log }: { ledger: Ledger; service: ChainService; log: Log },
  cursor: Cursor,
  checkpoint: Checkpoint,
  rollback: Rollback,
): Promise<Checkpoint> {
  const { chain, block } = rollback;
  const track = checkpoint.tracks.find((one) => one.chain === chain);
  const tip = (track && (track.retractingTo ?? tipOf(track)))?.number ?? -1;
  if (!track || tip <= block) return checkpoint;
  const { head } = await service.state('fresh');
  if (head.number >= tip) {
    log('warn', `Sink ${cursor.sink} keeps its rows of ${chain}, since the node has reached its block ${tip}.`);
    return checkpoint;
  }
  const retractingTo = await recordedAtOrBelow(ledger, cursor, rollback);
  await service.dropAbove(retractingTo.number);
  return withTrack(checkpoint, { ...track, retractingTo });
}
