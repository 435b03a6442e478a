import { critical, messageOf } from '../base/errors.ts';
import { CHAIN_ORDER, POSITION } from '../engine/columns.ts';
import { JSON_LINES, readWholeLines, removeRowFile, writeRowFile } from './common/row-file.ts';
import { jsonFields } from './common/values.ts';
import { type Batch, OP, type Sink, type SinkContext } from './sink.ts';

const PIECE_BYTES = 64 * 1024;

/** A write hears of its own failure; the same error as an event would end the process. */
const ignoreError = (): void => undefined;

/** Writes one JSON object a line. Pieces end at a line's end, so that sinks sharing a stream keep their lines whole. */
export class PrintSink implements Sink<string | null> {
  readonly #context: SinkContext;
  readonly #sampleEvery: number;
  #seen = 0;
  #closed = false;
  #cutOff: (() => void) | undefined;

  constructor(context: SinkContext, sampleEvery = 1) {
    this.#context = context;
    this.#sampleEvery = sampleEvery;
  }

  async open(): Promise<'unkept'> {
    // It stays after `close`, since the event can come later.
    this.#context.stdout.off('error', ignoreError).on('error', ignoreError);
    return 'unkept';
  }

  async encode({ query, columns, rows }: Batch): Promise<string | null> {
    if (rows === 0) return null;
    const order = [POSITION.time, ...CHAIN_ORDER].join(', ');
    const number = `row_number() OVER (ORDER BY ${order}) - 1 + ${this.#seen}`;
    const sample = this.#sampleEvery > 1 ? `QUALIFY (${number}) % ${this.#sampleEvery} = 0` : '';
    this.#seen += rows;
    return writeRowFile(
      this.#context,
      `SELECT unnest(struct_pack(${jsonFields(columns)}, ${OP})) FROM (${query}) b ${sample} ORDER BY ${order}`,
      JSON_LINES,
    );
  }

  async write(_batch: Batch, path: string | null): Promise<void> {
    if (path) for (const piece of readWholeLines(path, PIECE_BYTES)) await this.#send(piece);
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cutOff?.();
  }

  #send(piece: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#cutOff = () => reject(critical('The sink was closed before its rows were printed.'));
      if (this.#closed) return this.#cutOff();
      this.#context.stdout.write(piece, (error) => {
        if (!error) return resolve();
        const hint = 'Keep the program that reads the output running; the next run prints this batch again.';
        reject(critical(`Cannot print, as the output is closed or full: ${messageOf(error)}`, { hint, cause: error }));
      });
    });
  }
}
