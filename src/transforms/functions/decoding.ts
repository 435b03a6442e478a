import { VARCHAR } from '@duckdb/node-api';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { text } from '../syntax/build.ts';
import type { FunctionTable } from './forms.ts';

/** Stands for an ABI that `validate` has not fetched. */
export const UNFETCHED = '(not fetched)';

export const ABI_FUNCTIONS = ['_gs_fetch_abi', 'fetch_abi'];

function keptAbi([location, kind]: Value[], { abis }: Binder): Value {
  if (kind && !/^(raw|etherscan)$/i.test(kind.literal ?? '')) {
    throw new Refusal("The kind of an ABI must be 'raw' or 'etherscan'.", 'Write one of them, in place.');
  }
  const abi = location?.literal === undefined ? undefined : abis.get(location.literal);
  if (abi !== undefined) return { ...derive(VARCHAR, [], text(abi)), literal: abi };
  throw new Refusal(
    'An ABI is fetched only for a pipeline, from a URL or a path that is one plain string.',
    'Write it so, or put the ABI itself in place of this call.',
  );
}

const decoding =
  (kind: 'LOGS' | 'CALLS') =>
  async ([abi, ...texts]: Value[], binder: Binder): Promise<Value> => {
    if (abi?.literal === undefined) {
      throw new Refusal(
        'An ABI must be a plain string, or a call of _gs_fetch_abi.',
        'It is compiled once, not for each row.',
      );
    }
    const [calls, decodings] = await Promise.all([import('../abi/calls.ts'), import('../abi/decodings.ts')]);
    return calls.decodeCall(decodings[kind], abi.literal === UNFETCHED ? null : abi.literal, texts, binder);
  };

export const DECODING: FunctionTable = {
  '_gs_log_decode|evm_log_decode|evm_decode_log(text, text, text)': decoding('LOGS'),
  '_gs_tx_decode(text, text, text)': decoding('CALLS'),
  [`${ABI_FUNCTIONS.join('|')}(text, text)`]: keptAbi,
  [`${ABI_FUNCTIONS.join('|')}(text)`]: keptAbi,
};
