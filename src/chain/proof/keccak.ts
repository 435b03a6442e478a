import hashes from 'hash-wasm/dist/keccak.umd.min.js';

const hasher = await hashes.createKeccak(256);

export const keccak = (bytes: Uint8Array): Uint8Array => hasher.init().update(bytes).digest('binary');

export const hexOf = (bytes: Uint8Array): string => `0x${Buffer.from(bytes).toString('hex')}`;
