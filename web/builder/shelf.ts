import { xchacha20poly1305 } from '@noble/ciphers/chacha';
import { bytesToHex, bytesToUtf8, hexToBytes, utf8ToBytes } from '@noble/ciphers/utils';
import { managedNonce } from '@noble/ciphers/webcrypto';
import type { Edit } from './types.ts';

const FORMAT = 1;

export interface Saved {
  text: string;
  /** Made in a form, and not yet in the text. */
  pending: Edit[];
  /** The text that the draft began as. */
  base: string;
}

// The browser's own ciphers are missing on a page that is served over plain HTTP.
const cipher = managedNonce(xchacha20poly1305);

/** A draft's place in local storage. It may hold a credential, so it is encrypted with a key that only writers are given. */
export class Shelf {
  readonly #place: string;
  readonly #key: Uint8Array;

  constructor(pipeline: string | undefined, key: string) {
    this.#place = `chainmirror.draft.${pipeline ?? ''}`;
    this.#key = hexToBytes(key);
  }

  take(): Saved | undefined {
    try {
      const { format, sealed } = JSON.parse(localStorage.getItem(this.#place) ?? '{}');
      return format === FORMAT ? JSON.parse(bytesToUtf8(cipher(this.#key).decrypt(hexToBytes(sealed)))) : undefined;
    } catch {
      // It is of another server that had this address.
      return undefined;
    }
  }

  /** Throws if the browser has no room. */
  put(saved: Saved): void {
    const sealed = bytesToHex(cipher(this.#key).encrypt(utf8ToBytes(JSON.stringify(saved))));
    localStorage.setItem(this.#place, JSON.stringify({ format: FORMAT, sealed }));
  }

  clear(): void {
    localStorage.removeItem(this.#place);
  }
}
