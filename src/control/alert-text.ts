import { duration } from '../base/units.ts';
import type { AlertKind, Lifecycle } from './lifecycle.ts';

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
