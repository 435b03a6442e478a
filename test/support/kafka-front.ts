// What librdkafka's mock cluster lacks, faked before each of its brokers: the third version of ApiVersions, TLS, SASL,
// CreateTopics, a limit of size, and errors on request. All else goes through to the mock.
import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { protocolErrors, Reader, Writer } from '@platformatic/kafka';

const API = { produce: 0, metadata: 3, handshake: 17, versions: 18, createTopics: 19, authenticate: 36 };
const VERSIONS = { produce: 9, metadata: 12, handshake: 1, versions: 3, createTopics: 7, authenticate: 2 };

const codeOf = (name) => (name ? protocolErrors[name].code : 0);

function onFrames(socket, handle) {
  let held = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE()) {
      const frame = held.subarray(0, 4 + held.readUInt32BE());
      held = held.subarray(frame.length);
      handle(frame);
    }
  });
}

/** The server's side of a login (RFC 4616 and 5802). Each step gives its answer, or null to refuse. */
function* logIn(mechanism, { username, password }, first: string): Generator<string, string | null, string> {
  if (mechanism === 'PLAIN') return first === `\0${username}\0${password}` ? '' : null;
  const digest = `sha${mechanism.slice(-3)}`;
  const hmac = (key, text) => createHmac(digest, key).update(text).digest();
  const challenge = `r=${/,r=(.*)/.exec(first)[1]}more,s=${btoa('salt')},i=4096`;
  const [last, proof] = (yield challenge).split(',p=');
  const salted = pbkdf2Sync(password, 'salt', 4096, Number(mechanism.slice(-3)) / 8, digest);
  const [key, exchange] = [hmac(salted, 'Client Key'), `${first.slice(3)},${challenge},${last}`];
  const signature = hmac(createHash(digest).update(key).digest(), exchange);
  const isRight =
    first.includes(`n=${username},`) &&
    Buffer.from(proof, 'base64').every((byte, at) => (byte ^ signature[at]) === key[at]);
  return isRight ? `v=${hmac(hmac(salted, 'Server Key'), exchange).toString('base64')}` : null;
}

export async function startKafkaFront(targets: number[], { login = null, tls = null } = {}) {
  const sockets = new Set();
  const front = {
    ports: targets.map(() => 0),
    /** What each topic was created with. */
    created: new Map(),
    /** Of a request to write. */
    mostBytes: 2 ** 20,
    /** Gets the name of each request, and may answer with the name of an error, `reset` or `stall`. */
    fault: (_api: string): string | undefined => undefined,
    async up() {
      for (const [at, server] of servers.entries()) {
        await once(server.listen(front.ports[at], '127.0.0.1'), 'listening');
        front.ports[at] = server.address().port;
      }
    },
    down() {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };

  function advertiseFront(frame) {
    for (const [at, port] of targets.entries()) {
      const found = frame.indexOf(Buffer.from([...Buffer.from('127.0.0.1'), 0, 0, port >> 8, port & 255]));
      if (found >= 0) frame.writeInt32BE(front.ports[at], found + 9);
    }
    return frame;
  }

  function createTopic(request, reply, fault) {
    const [topic] = request.readArray((r) => {
      const [name, partitions, replicas] = [r.readString(), r.readInt32(), r.readInt16(), r.readArray(() => null)];
      return {
        name,
        partitions,
        replicas,
        ...Object.fromEntries(r.readArray((c) => [c.readString(), c.readString()])),
      };
    });
    if (!fault) front.created.set(topic.name, topic);
    return reply.appendInt32(0).appendArray([topic], (w) => {
      w.appendString(topic.name).append(Buffer.alloc(16)).appendInt16(codeOf(fault)).appendString(null);
      w.appendInt32(4)
        .appendInt16(3)
        .appendArray([], () => null);
    });
  }

  function refuseRecords(request, reply, fault) {
    request.readNullableString();
    request.skip(7);
    const [topic, , partition] = [request.readString(), request.readUnsignedVarInt(), request.readInt32()];
    const refuse = (w) => {
      w.appendInt32(partition).appendInt16(codeOf(fault)).append(Buffer.alloc(24));
      w.appendArray([], () => null).appendString(null);
    };
    return reply.appendArray([topic], (w) => w.appendString(topic).appendArray([partition], refuse)).appendInt32(0);
  }

  function serve(client, target) {
    const broker = connect({ port: target, host: '127.0.0.1', noDelay: true });
    const hangUp = () => [client, broker].map((end) => end.destroy());
    for (const socket of [client, broker]) sockets.add(socket.on('error', hangUp).on('close', hangUp));
    onFrames(broker, (frame) => client.write(advertiseFront(frame)));
    let [mechanism, steps, isIn] = [null, null, !login];

    /** The reply, unless the mock is to give it. */
    function answer(api, request, reply, fault) {
      if (api === 'versions') {
        const list = (w, [name, most]) => w.appendInt16(API[name]).appendInt16(0).appendInt16(most);
        return reply.appendInt16(0).appendArray(Object.entries(VERSIONS), list).appendInt32(0);
      }
      if (api === 'handshake') {
        mechanism = request.readString(false);
        return reply.appendInt16(codeOf(login ? fault : 'ILLEGAL_SASL_STATE')).appendInt32(0);
      }
      request.skip(1);
      reply.appendTaggedFields();
      if (api === 'createTopics') return createTopic(request, reply, fault);
      if (api === 'produce') return fault && refuseRecords(request, reply, fault);
      if (api !== 'authenticate') return null;
      const said = `${request.readBytes()}`;
      steps ??= logIn(mechanism, login, said);
      const { value, done } = steps.next(said);
      isIn = done && value !== null;
      reply.appendInt16(codeOf(value === null && 'SASL_AUTHENTICATION_FAILED')).appendString(null);
      return reply.appendBytes(Buffer.from(value ?? '')).appendInt64(0n);
    }

    onFrames(client, (frame) => {
      const api = Object.keys(API).find((name) => API[name] === frame.readInt16BE(4));
      const fault = frame.length > front.mostBytes ? 'MESSAGE_TOO_LARGE' : front.fault(api);
      if (fault === 'stall') return;
      if (fault === 'reset') return client.resetAndDestroy();
      if (!isIn && !['versions', 'handshake', 'authenticate'].includes(api)) return hangUp();
      const request = Reader.from(frame.subarray(14 + frame.readInt16BE(12)));
      const reply = answer(api, request, Writer.create().appendInt32(frame.readInt32BE(8)), fault);
      if (reply) return client.write(reply.appendTaggedFields().prependLength().buffer);
      // The mock creates a topic when this flag asks it to.
      const isCreated = (name) => frame.includes(`${name}\0`);
      if (api === 'metadata' && [...front.created.keys()].some(isCreated)) frame[frame.length - 3] = 1;
      broker.write(frame);
    });
  }

  const servers = targets.map((target) =>
    (tls ? createTlsServer : createServer)({ ...tls, noDelay: true }, (client) => serve(client, target)),
  );
  await front.up();
  return front;
}
