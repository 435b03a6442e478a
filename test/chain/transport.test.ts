import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { readWhole } from '../../src/chain/endpoints/reply.ts';
import { httpTransport } from '../../src/chain/endpoints/transport.ts';
import { mirrored } from '../lake/mirrored.ts';
import { makeCertificate } from '../support/certificate.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { findProgram, needs } from '../support/skip.ts';

test('long replies that arrive at once stay apart, zipped or not, and read at once or later', async () => {
  const textOf = (id) => Array.from({ length: 300_000 }, (_, index) => index * id).join();
  const url = await serveChain(null, ({ id }) =>
    id % 2 ? { body: textOf(id) } : { body: gzipSync(textOf(id)), headers: { 'content-encoding': 'gzip' } },
  );
  const transport = httpTransport({ url: new URL(url), headers: {} });
  onTestFinished(transport.close);
  for (const ids of [
    [1, 2, 3, 4],
    [5, 6, 7, 8],
  ]) {
    const replies = await Promise.all(ids.map((id) => transport.post(JSON.stringify({ id }))));
    const bodies = await Promise.all(replies.map((reply) => readWhole(reply)));
    expect(bodies.map((body, index) => String(body) === textOf(ids[index]))).toEqual([true, true, true, true]);
  }
});

needs({ openssl: findProgram('openssl') }).test('a node is read over HTTPS', async () => {
  const chain = new ModelChain(7, 'https').mine(1500);
  const { port } = new URL(await serveChain(chain));
  const { path, cert, key } = makeCertificate(workspace().folder, 'node');
  const front = createServer({ cert, key }, (outer) => {
    const inner = connect(Number(port), '127.0.0.1').on('error', () => outer.destroy());
    outer.on('error', () => inner.destroy());
    outer.pipe(inner).pipe(outer);
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void front.close());
  const { space, mirror } = mirrored(chain, `https://127.0.0.1:${front.address().port}`);
  space.env.NODE_EXTRA_CA_CERTS = path;
  const wanted = chain.transfers().map(({ id }) => id);
  expect(await mirror('erc20_transfers')).toEqual(wanted.sort());
});
