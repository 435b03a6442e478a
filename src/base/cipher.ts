import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';

const CIPHER = 'aes-256-gcm';
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

type Parts = [nonce: Buffer, text: Buffer, tag: Buffer];

/** `label` is not kept in the result, which opens only under the same one. */
export function encrypt(key: Buffer, plain: Buffer, label = ''): Parts {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(label));
  return [nonce, Buffer.concat([cipher.update(plain), cipher.final()]), cipher.getAuthTag()];
}

/** Takes the parts joined. Null for whatever was not encrypted with this key and label. */
export function decrypt(key: Buffer, sealed: Buffer, label = ''): Buffer | null {
  try {
    const decipher = createDecipheriv(CIPHER, key, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES })
      .setAAD(Buffer.from(label))
      .setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  } catch {
    return null;
  }
}
