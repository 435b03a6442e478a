/** The package's main file holds all its hashes, and a bundler cannot leave the others out. */
declare module 'hash-wasm/dist/keccak.umd.min.js' {
  const hashes: Pick<typeof import('hash-wasm'), 'createKeccak'>;
  export default hashes;
}
