// Serves PGlite over TCP: node pglite-server.mjs FOLDER PORT
// PGlite is one backend that cannot wait for input, so clients take turns by transaction, as behind a pooler, and a
// COPY is handed over whole. Its own socket server does neither that nor a second database.
import { createServer } from 'node:net';
import { PGlite } from '@electric-sql/pglite';

const [dataDir, port] = process.argv.slice(2);
const SSL_REQUEST = 80877103;

function message(type, body) {
  const head = Buffer.from(`${type}\0\0\0\0`);
  head.writeInt32BE(Buffer.byteLength(body) + 4, 1);
  return Buffer.concat([head, Buffer.from(body)]);
}

const typeOf = (bytes) => String.fromCharCode(bytes[0]);

function* split(bytes) {
  for (let at = 0; at < bytes.length; at += 1 + bytes.readInt32BE(at + 1)) {
    yield bytes.subarray(at, at + 1 + bytes.readInt32BE(at + 1));
  }
}

let open = { name: 'postgres', db: await PGlite.create({ dataDir }) };
let lastTurn = Promise.resolve();

/** Waits for the backend, and answers the function that gives it back. */
async function takeTurn(name) {
  const before = lastTurn;
  let release;
  lastTurn = new Promise((resolve) => (release = resolve));
  await before;
  if (open.name !== name) {
    await open.db.close();
    open = { name, db: await PGlite.create({ dataDir, database: name }) };
  }
  return release;
}

/** A client's messages. Those before the first typed one have no type byte. */
async function* messagesOf(socket) {
  let held = Buffer.alloc(0);
  let typeBytes = 0;
  for await (const chunk of socket) {
    held = Buffer.concat([held, chunk]);
    while (held.length >= typeBytes + 4 && held.length >= typeBytes + held.readInt32BE(typeBytes)) {
      const next = held.subarray(0, typeBytes + held.readInt32BE(typeBytes));
      held = held.subarray(next.length);
      if (typeBytes === 0 && next.readInt32BE(4) === SSL_REQUEST) socket.write('N');
      else {
        typeBytes = 1;
        yield next;
      }
    }
  }
}

async function serve(socket) {
  let database;
  let release;
  let request = [];
  try {
    for await (const next of messagesOf(socket)) {
      if (!database) {
        const fields = next.toString('utf8', 8).split('\0');
        database = fields[fields.indexOf('database') + 1];
        socket.write(Buffer.concat([message('R', '\0\0\0\0'), message('Z', 'I')]));
        continue;
      }
      const type = typeOf(next);
      if (type === 'X') break;
      request.push(next);
      if (type === 'Q' && /^COPY .* FROM STDIN/is.test(next.toString('utf8', 5))) socket.write(message('G', '\0\0\0'));
      else if ('QScf'.includes(type)) {
        release ??= await takeTurn(database);
        const replies = [...split(Buffer.from(await open.db.execProtocolRaw(Buffer.concat(request))))];
        request = [];
        // After an error, PGlite says that it is ready more than once.
        const ready = replies.findLast((reply) => typeOf(reply) === 'Z');
        socket.write(Buffer.concat([...replies.filter((reply) => !'GZ'.includes(typeOf(reply))), ready]));
        if (ready.toString('utf8', 5) !== 'I') continue;
        release();
        release = undefined;
      }
    }
  } finally {
    if (release) await open.db.execProtocolRaw(message('Q', 'ROLLBACK\0')).finally(release);
    socket.destroy();
  }
}

const sockets = new Set();
const server = createServer({ noDelay: true }, (socket) => {
  sockets.add(socket.on('close', () => sockets.delete(socket)));
  serve(socket).catch((error) => console.error(error));
}).listen(Number(port), '127.0.0.1');

async function shutDown() {
  server.close();
  for (const socket of sockets) socket.destroy();
  await takeTurn(open.name);
  await open.db.close();
  process.exit();
}

process.once('SIGINT', shutDown);
process.stdin.once('end', shutDown).resume();
