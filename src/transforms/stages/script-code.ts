import { transform } from 'sucrase';
import { messageOf } from '../../base/errors.ts';
import type { ScriptTransformDefinition } from '../../definition/definition.ts';
import { DefinitionError } from '../../definition/problem.ts';

const SCRIPT_BYTES_MAX = 1_000_000;

/** A script as plain JavaScript. What it exports goes to an object named `exports`. */
export function compileScript({ name, script, language }: ScriptTransformDefinition): string {
  const refuse = (message: string, hint: string, offset?: number): DefinitionError =>
    new DefinitionError([{ path: ['transforms', name, 'script'], offset, message, hint }]);
  if (Buffer.byteLength(script) > SCRIPT_BYTES_MAX) throw refuse('A script has at most 1 MB.', 'Use a handler.');
  let code: string;
  try {
    const transforms = language === 'typescript' ? (['typescript', 'imports'] as const) : (['imports'] as const);
    code = transform(script, { transforms: [...transforms], disableESTransforms: true }).code;
  } catch (error) {
    const message = `The script is not valid ${language}: ${messageOf(error).replace(/ \(\d+:\d+\)$/, '')}`;
    throw refuse(message, 'Mend it, or check its language.', (error as { pos?: number }).pos);
  }
  const imported = /^[ \t]*import\s/m.exec(script);
  if (imported && /\brequire\(/.test(code))
    throw refuse('A script cannot import anything.', 'Copy the code into it, or use a handler.', imported.index);
  if (!/\b(invoke|process)\b/.test(code))
    throw refuse('The script has no function named invoke.', 'Write function invoke(data) { return data; }');
  return code;
}
