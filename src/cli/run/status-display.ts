import { clearScreenDown, moveCursor } from 'node:readline';
import { Writable } from 'node:stream';
import { type Log, type Progress, RATE_WINDOW_MS, type Sample } from '../../pipeline/progress.ts';
import { isCaughtUp, statusLines } from './status-text.ts';

const TICK_MS = 200;
const PLAIN_LINE_MS = { backfill: 5000, live: 60_000 };

/** Shows a pipeline's progress on stderr: redrawn in place on a terminal, and as plain lines elsewhere. */
export class StatusDisplay {
  readonly #onTerminal = process.stderr.isTTY && process.env.TERM !== 'dumb';
  #samples: Sample[] = [];
  #drawnLines = 0;
  #lastLine = { at: Date.now(), caughtUp: false };
  #timer: NodeJS.Timeout | undefined;

  /** Standard output, for rows that share the terminal with the bar. */
  readonly stdout = new Writable({
    write: (chunk: Buffer, _encoding, done) => {
      if (process.stdout.isTTY) this.#erase();
      process.stdout.write(chunk, done);
    },
  }).on('error', () => undefined);

  readonly log: Log = (level, message) => {
    this.#erase();
    const prefix = this.#onTerminal
      ? level === 'warn'
        ? '! '
        : ''
      : `${new Date().toISOString()} ${level.toUpperCase()} `;
    process.stderr.write(`${prefix}${message.replaceAll('\n', this.#onTerminal ? '\n  ' : ' ')}\n`);
  };

  watch(progress: () => Progress): void {
    this.#timer = setInterval(() => this.#tick({ at: Date.now(), progress: progress() }), TICK_MS);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#erase();
  }

  #tick(now: Sample): void {
    // Rates start with the first sample that knows the chains.
    this.#samples = [
      ...this.#samples.filter(({ at, progress }) => now.at - at < RATE_WINDOW_MS && progress.chains.length > 0),
      now,
    ];
    const lines = (): string[] => statusLines(this.#samples[0] ?? now, now, this.#onTerminal);
    if (this.#onTerminal) {
      const fitted = lines().map((line) => line.slice(0, (process.stderr.columns || 80) - 1));
      this.#erase();
      process.stderr.write(`${fitted.join('\n')}\n`);
      this.#drawnLines = fitted.length;
      return;
    }
    const { chains, troubles } = now.progress;
    const caughtUp = chains.length > 0 && chains.every(isCaughtUp);
    const due =
      now.at - this.#lastLine.at >= (caughtUp && troubles.length === 0 ? PLAIN_LINE_MS.live : PLAIN_LINE_MS.backfill);
    if (!due && (this.#lastLine.caughtUp || !caughtUp)) return;
    this.#lastLine = { at: now.at, caughtUp };
    this.log('info', lines().join('; '));
  }

  #erase(): void {
    if (this.#drawnLines === 0) return;
    moveCursor(process.stderr, 0, -this.#drawnLines);
    clearScreenDown(process.stderr);
    this.#drawnLines = 0;
  }
}
