// The entry point of a worker thread that runs one script in QuickJS. It is bundled as a file of its own.
import { parentPort, workerData } from 'node:worker_threads';
import variant from '@jitl/quickjs-singlefile-mjs-release-sync';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSHandle } from 'quickjs-emscripten-core';
import { textOf } from '../../base/text.ts';
import { SCRIPT_MAX, type Verdict } from './script-limits.ts';

declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => never };

const PAGE_BYTES = 65_536;
const STEPS_A_POLL = 10_000;
const STACK_BYTES = 512 * 1024;

const PRELUDE = `var exports = {}, module = { exports }, console = { log() {}, info() {}, warn() {}, error() {}, debug() {} };`;

/** Gives a function from a row's JSON to the result's. JSON has no form of its own for a BigInt or for bytes. */
const CALLER = `(() => {
  const own = [typeof invoke === 'undefined' || invoke, module.exports.invoke, typeof process === 'undefined' || process, module.exports.process]
    .find((one) => typeof one === 'function');
  if (!own) throw new TypeError('it defines no function named invoke');
  const plain = (name, value) => {
    if (typeof value === 'bigint') return String(value);
    if (typeof value === 'number' && !Number.isFinite(value)) return null;
    if (value instanceof Promise) throw new TypeError('invoke cannot be async');
    if (value instanceof Uint8Array) return '0x' + Array.from(value, (byte) => byte.toString(16).padStart(2, '0')).join('');
    return value;
  };
  return (text) => {
    const data = JSON.parse(text);
    data._gs_op = 'i';
    const result = own(data);
    if (result === undefined) throw new TypeError('invoke returned nothing; return null to drop a row');
    const json = JSON.stringify(result, plain);
    if (json.length > ${SCRIPT_MAX.resultBytes}) throw new RangeError('its result has over 4 MB');
    return json;
  };
})()`;

const { code, progress } = workerData as { code: string; progress: Int32Array };

// The sandbox is given no function of the host, and its memory is a buffer that cannot grow past the limit.
const wasmMemory = new WebAssembly.Memory({ initial: 256, maximum: SCRIPT_MAX.memoryBytes / PAGE_BYTES });
const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(variant as never, { wasmMemory }));
const runtime = quickJs.newRuntime();
let steps = 0;
runtime.setMaxStackSize(STACK_BYTES);
runtime.setInterruptHandler(() => {
  steps += STEPS_A_POLL;
  return steps > SCRIPT_MAX.steps;
});
const context = runtime.newContext();

function failure(handle: QuickJSHandle): Verdict {
  if (steps > SCRIPT_MAX.steps) return { limit: 'it ran for too long' };
  const error = handle.consume(context.dump);
  // Without memory, QuickJS cannot even make the error.
  if (!error || error.message === 'out of memory') return { limit: 'it ran out of memory' };
  const line = /script\.js:(\d+)/.exec(textOf(error.stack))?.[1];
  const said =
    typeof error.message === 'string' ? `${textOf(error.name ?? 'Error')}: ${error.message}` : JSON.stringify(error);
  return { thrown: `${said}${line ? ` (line ${line})` : ''}` };
}

function load(): QuickJSHandle | Verdict {
  for (const [text, file] of [
    [PRELUDE, 'prelude'],
    [code, 'script.js'],
  ] as const) {
    const { error } = context.evalCode(text, file, { type: 'global' });
    if (error) return failure(error);
  }
  const caller = context.evalCode(CALLER, 'caller', { type: 'global' });
  return caller.error ? failure(caller.error) : caller.value;
}

function judge(caller: QuickJSHandle, row: string): Verdict {
  steps = 0;
  try {
    const called = context.newString(row).consume((text) => context.callFunction(caller, context.undefined, text));
    return called.error ? failure(called.error) : { result: called.value.consume(context.getString) };
  } catch {
    return { limit: 'it ran out of memory or stack' };
  }
}

const caller = load();
// The first message says whether the script has loaded.
parentPort?.postMessage('alive' in caller ? [] : [caller]);
parentPort?.on('message', (rows: string[]) => {
  const verdicts: Verdict[] = [];
  let bytes = 0;
  for (const row of rows) {
    Atomics.store(progress, 0, verdicts.length);
    const verdict = judge(caller as QuickJSHandle, row);
    verdicts.push(verdict);
    bytes += 'result' in verdict ? verdict.result.length : 0;
    if ('limit' in verdict || bytes > SCRIPT_MAX.resultBytes) break;
  }
  parentPort?.postMessage(verdicts);
});
