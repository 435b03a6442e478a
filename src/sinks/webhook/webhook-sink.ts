import { createHmac } from 'node:crypto';
import { systemClock } from '../../base/clock.ts';
import { critical, MirrorError } from '../../base/errors.ts';
import { type ResolvedHttp, resolveHttp } from '../../definition/http.ts';
import { signingKeyOf, type WebhookSinkDefinition } from '../../definition/sink-types/webhook.ts';
import { fillVariables } from '../../definition/variables.ts';
import { describeRefusal, isAccepted, post, type Reply } from '../common/post.ts';
import { JSON_LINES, removeRowFile, writeRowFile } from '../common/row-file.ts';
import { type Batch, keyText, OP, type Refused, type Sink, type SinkContext } from '../sink.ts';
import { halvesOf, orderOf, payloadOf, type Request, requestOfOne, requestsIn } from './payloads.ts';

const TOO_LARGE = 413;
const UNAUTHORIZED = [401, 403];
/** These say nothing about the rows, so `skip_on_error` skips none for them. */
const OF_THE_ENDPOINT = [...UNAUTHORIZED, 404, 405, 408, 429, 502, 503, 504];
/** More than this is a fault of the endpoint's, and not worth a request for each row. */
const REFUSED_MAX = 1000;

/** What outlasts a failure, so that a retry goes on from the request that failed. */
interface Notes {
  /** The endpoint has taken a request since the pipeline started. */
  hasAccepted: boolean;
  notBefore: number;
  batch: { id: string; rowsDone: number; refused: Refused[] };
}

/** Posts one request at a time, so that changes arrive in order. */
export class WebhookSink implements Sink<string | null> {
  readonly #definition: WebhookSinkDefinition;
  readonly #context: SinkContext;
  readonly #target: ResolvedHttp;
  readonly #signingKey: Buffer | null;
  readonly #notes: Notes;
  readonly #closed = new AbortController();

  constructor(definition: WebhookSinkDefinition, context: SinkContext) {
    const { signingSecret } = definition;
    this.#definition = definition;
    this.#context = context;
    this.#target = resolveHttp(definition, context.secret);
    this.#signingKey = signingSecret ? signingKeyOf(fillVariables(signingSecret, context.secret).text) : null;
    context.notes.webhook ??= { hasAccepted: false, notBefore: 0, batch: { id: '', rowsDone: 0, refused: [] } };
    this.#notes = context.notes.webhook as Notes;
  }

  async open(): Promise<'unkept'> {
    return 'unkept';
  }

  async encode(batch: Batch): Promise<string | null> {
    if (batch.rows === 0) return null;
    const { key } = this.#context;
    const payload = payloadOf(batch, key, this.#definition);
    const query = `SELECT unnest(${payload}) FROM (${batch.query}) b ORDER BY ${orderOf(key)}`;
    return writeRowFile(this.#context, query, JSON_LINES);
  }

  async write(batch: Batch, path: string | null): Promise<Refused[]> {
    if (!path) return [];
    const notes = this.#notes;
    if (notes.batch.id !== batch.id) notes.batch = { id: batch.id, rowsDone: 0, refused: [] };
    const waitMs = notes.notBefore - systemClock.now();
    if (waitMs > 0) await systemClock.sleep(waitMs, this.#closed.signal);
    for (const request of requestsIn(path, this.#definition.request)) await this.#deliver(batch, request);
    return notes.batch.refused;
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#closed.abort();
  }

  /** A request that is refused for its rows is sent again in halves. */
  async #deliver(batch: Batch, request: Request): Promise<void> {
    const { first, ends } = request;
    const progress = this.#notes.batch;
    const end = first + ends.length;
    if (end <= progress.rowsDone) return;
    const reply = first < progress.rowsDone ? null : await this.#post(batch, `${first}-${end}`, request);
    if (reply && !isAccepted(reply) && !this.#isForRows(reply)) throw this.#failure(reply);
    if (reply && !isAccepted(reply) && ends.length === 1) await this.#leaveOut(batch, first, reply);
    else if (!reply || !isAccepted(reply)) for (const half of halvesOf(request)) await this.#deliver(batch, half);
    progress.rowsDone = end;
  }

  #isForRows({ status }: Reply): boolean {
    return status === TOO_LARGE || (this.#definition.skipOnError && status >= 400 && !OF_THE_ENDPOINT.includes(status));
  }

  /** A retraction cannot be left out, so it is sent as its key alone. */
  async #leaveOut(batch: Batch, number: number, refusal: Reply): Promise<void> {
    const { engine, key } = this.#context;
    const columns = batch.columns.filter(({ name }) => key.includes(name));
    const [row] = (await engine.all(`SELECT ${keyText(key)} AS "0", ${OP} AS "1",
      to_json(${payloadOf({ ...batch, columns }, key, this.#definition)})::VARCHAR AS "2"
      FROM (SELECT * FROM (${batch.query}) b ORDER BY ${orderOf(key)} LIMIT 1 OFFSET ${number}) b`)) as [
      [identity: string, op: string, payload: string],
    ];
    if (row[1] === 'd') {
      const reply = await this.#post(batch, `${number}-key`, requestOfOne(number, row[2]));
      if (!isAccepted(reply)) throw this.#failure(reply);
      return;
    }
    const { message } = describeRefusal(this.#target, refusal);
    if (this.#notes.batch.refused.push({ key: row[0], cause: message }) > REFUSED_MAX)
      throw critical(`It refuses more than ${REFUSED_MAX} rows: ${message}`, { hint: 'Mend it, and start again.' });
  }

  async #post({ id: batch, live, version }: Batch, part: string, { array }: Request): Promise<Reply> {
    const { oneRowPerRequest, timeoutMs } = this.#definition;
    const body = oneRowPerRequest ? array.subarray(1, -1) : array;
    const [id, seconds] = [`msg_${batch}-${part}`, `${Math.floor(systemClock.now() / 1000)}`];
    const signature =
      this.#signingKey && createHmac('sha256', this.#signingKey).update(`${id}.${seconds}.`).update(body);
    const headers = {
      ...this.#target.headers,
      'webhook-id': id,
      'webhook-timestamp': seconds,
      ...(signature && { 'webhook-signature': `v1,${signature.digest('base64')}` }),
      'chainmirror-phase': live ? 'live' : 'backfill',
      'chainmirror-version': `${version}`,
    };
    const reply = await post({ ...this.#target, headers }, body, timeoutMs, this.#closed.signal);
    this.#notes.hasAccepted ||= isAccepted(reply);
    return reply;
  }

  /** Any status may pass, as after a bad deploy. Only credentials that have never worked are taken to be wrong. */
  #failure(reply: Reply): MirrorError {
    const { message, hint } = describeRefusal(this.#target, reply);
    this.#notes.notBefore = systemClock.now() + reply.retryAfterMs;
    const isWrong = UNAUTHORIZED.includes(reply.status) && !this.#notes.hasAccepted;
    return new MirrorError(isWrong ? 'critical' : 'transient', message, { hint });
  }
}
