import { systemClock } from '../../base/clock.ts';
import { critical, transient } from '../../base/errors.ts';
import type { Slice } from '../../lake/chain-service.ts';
import { Stages } from '../../pipeline/stages/stages.ts';
import { inputsFrom } from '../../pipeline/step/convoys.ts';
import type { Output } from '../../transforms/plan.ts';
import type { Recipe } from './slice-rows.ts';
import { laneOf, type Subject } from './subject.ts';

/** Gives an audit what a sink's stages gave the pipeline. It asks no handler, and refuses where something is missing. */
export class StagedRows {
  readonly #subject: Subject;
  readonly #output: Output;
  #stages: Stages | null = null;

  constructor(subject: Subject, output: Output) {
    this.#subject = subject;
    this.#output = output;
  }

  async bind({ plan, output, sources, needs }: Recipe, chain: string, { from, to, pieces }: Slice): Promise<Output> {
    if (output.stages.every(({ kind }) => kind === 'throttle')) return output;
    const subject = this.#subject;
    const lane = await laneOf(subject, this.#output);
    const track = lane?.checkpoint.tracks.find((one) => one.chain === chain);
    if (!lane || !track || track.position.number < to) {
      throw transient(`This home folder lacks what its handlers, scripts and dynamic tables gave for block ${to}.`, {
        hint: 'Let the pipeline run until it has caught up.',
      });
    }
    const ground = { ...subject, pipeline: subject.definition.name, clock: systemClock, secret: () => undefined };
    this.#stages ??= new Stages(ground);
    const run = { plan, chain, from, to, lane: lane.id, inputs: inputsFrom(sources, needs, pieces) };
    const aside = await subject.catalog
      .selectFrom('set_aside')
      .select('identity')
      .where('lane', '=', lane.id)
      .execute();
    const excused = new Set(aside.map(({ identity }) => identity));
    const lost = (await this.#stages.unanswered(output, run)).find(({ identity }) => !excused.has(identity));
    if (!lost) return this.#stages.held(output, run);
    throw critical(`${lost.title} has no stored answer for a row of block ${lost.block}.`, {
      hint: 'To have it asked, restart the pipeline from a snapshot before that block.',
    });
  }

  /** The next slice sees the dynamic tables as they are by then. */
  release(): void {
    this.#stages?.close();
    this.#stages = null;
  }
}
