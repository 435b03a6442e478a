import { duration, plural } from '../../base/units.ts';
import type { Fault, Report } from '../../lake/upkeep/report.ts';
import type { AlertKind, Lifecycle } from '../lifecycle/lifecycle.ts';

export interface Message {
  subject: string;
  body: string;
}

/** What broke, and how to mend it. */
export function alertText(kind: AlertKind, name: string, { failure, laggingSince }: Lifecycle, now: number): Message {
  const cause = [failure?.cause, failure?.hint].filter(Boolean).join('\n');
  const watch = `Watch it: chainmirror pipeline monitor ${name}`;
  switch (kind) {
    case 'terminated':
      return {
        subject: `Pipeline ${name} has been terminated`,
        body: `${cause}\n\nNo progress is lost. Once that is mended, start it again: chainmirror pipeline start ${name}`,
      };
    case 'failing':
      return {
        subject: `Pipeline ${name} is failing`,
        body: `${cause}\n\nIt has been failing for ${duration(now - (failure?.since ?? now))}, and is still being retried.\n${watch}`,
      };
    case 'lagging':
      return {
        subject: `Pipeline ${name} is lagging`,
        body: `It has been behind the head for ${duration(now - (laggingSince ?? now))}.\nLook for a slow sink or a throttled endpoint, or give it more: chainmirror pipeline resize ${name} m\n${watch}`,
      };
    case 'recovered':
      return {
        subject: `Pipeline ${name} has recovered`,
        body: 'Its rows are being delivered again, and none were lost.',
      };
  }
}

const FAULTS_AN_ALERT = 10;

export const describeFault = ({ check, table, from_block, to_block, detail, endpoint, repaired }: Fault): string =>
  `${repaired ? 'Repaired' : 'Fault'} (${check}), ${table} of ${from_block === to_block ? `block ${to_block}` : `blocks ${from_block} to ${to_block}`} from ${endpoint}: ${detail}.`;

export function describeCheck({ chain, status, faults_remaining, faults_repaired }: Report): string {
  const outcomes = {
    clean: 'found no fault',
    repaired: `repaired ${plural(faults_repaired, 'fault')}`,
    'faults remain': `leaves ${plural(faults_remaining, 'fault')}`,
    unfinished: 'could not finish',
  };
  return `The check of ${chain} ${outcomes[status]}`;
}

export function checkAlert(report: Report): Message {
  const { chain, faults, error, faults_repaired, status } = report;
  const lines = [
    ...faults.slice(0, FAULTS_AN_ALERT).map(describeFault),
    error,
    faults_repaired > 0 && 'Each pipeline that was given wrong rows mends its sinks, now or when it next runs.',
    status !== 'repaired' && `Try it by hand: chainmirror dataset check ${chain} --repair`,
  ];
  return { subject: describeCheck(report), body: lines.filter(Boolean).join('\n') };
}

export const fullDiskAlert = (home: string): Message => ({
  subject: 'The disk is full',
  body: `Pipelines cannot go on until there is room for ${home}. Nothing is lost.`,
});
