import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Makes a self-signed certificate for one name, as `NAME.crt` and `NAME.key` in a folder. */
export function makeCertificate(folder, name, altName = 'IP:127.0.0.1') {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}
    -addext subjectAltName=${altName} -keyout ${name}.key -out ${name}.crt`;
  execFileSync('openssl', request.split(/\s+/), { cwd: folder, stdio: 'ignore' });
  const path = join(folder, `${name}.crt`);
  return { path, cert: readFileSync(path), key: readFileSync(join(folder, `${name}.key`)) };
}
