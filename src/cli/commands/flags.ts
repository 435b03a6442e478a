// Flags, and readers of their values, that several commands have.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { nameOf } from '../pipelines/changing.ts';

export function toNumber(typed: string): number {
  if (/^\d+(\.\d+)?$/.test(typed)) return Number(typed);
  throw new InvalidArgumentError('Give a number.');
}

export function toStatus(typed: string): string {
  if (/^(active|inactive|paused)$/i.test(typed)) return typed.toUpperCase();
  throw new InvalidArgumentError('Give ACTIVE, INACTIVE or PAUSED.');
}

/** Flags of Goldsky's that change nothing here. */
export const accepting = (command: Command, ...flags: string[]): Command =>
  flags.reduce((all, flag) => all.addOption(new Option(flag).hideHelp()), command);

/** Gives an action the pipeline's name, in place of a file that has it. */
export const named =
  <Flags>(action: (name: string, flags: Flags) => Promise<unknown>) =>
  async (typed: string, flags: Flags): Promise<void> =>
    void (await action(await nameOf(typed), flags));

export const FROM_SNAPSHOT = [
  '--from-snapshot [which]',
  'where to go on from: new (where it is), last, none (start over), or an id; with no value, pick one',
] as const;

export const WAIT = [
  '--wait',
  'exit 0 once it is RUNNING or done; 1 if it is not ACTIVE, or has been failing for 15 seconds',
] as const;

export const retractTo = (): Option =>
  new Option('--retract-to <chain:block>', 'after a rollback of the chain, take back the rows of later blocks');

export const withStartFlags = (command: Command): Command =>
  command
    .option('--start-at <where>', "in place of each source's start_at, until that changes in the file")
    .addOption(
      new Option(
        '--adopt',
        'start before the highest block of tables that are filled already, if a sample lines up',
      ).conflicts('startAt'),
    )
    .option(
      '--force',
      'do not ask before a backfill of over a million calls, or before history goes to a webhook or handler',
    );

export const wholeBetween =
  (least: number, most: number, complaint = `Give a whole number from ${least} to ${most}.`) =>
  (typed: string): number => {
    // Reports print numbers with commas, and they get pasted.
    const number = /^(\d+|\d{1,3}(,\d{3})+)$/.test(typed.trim()) ? Number(typed.replaceAll(',', '')) : Number.NaN;
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(complaint);
  };
