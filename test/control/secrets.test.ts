import { expect, test } from 'vitest';
import { kindOf } from '../../src/control/secrets/secrets.ts';

test.each([
  ['```json\n{"type":"jdbc","password":"hunter2"}\n```', /Markdown code fence/],
  ['{type:jdbc,password:hunter2}', /without its double quotes/],
  ['{"type":"jdbc","password":"hunter2",}', /is not valid JSON/],
  ['// mine\n{"type":"jdbc","password":"hunter2"}', /is not valid JSON/],
  ['{"type":" jdbc ","password":"hunter2"}', /such as a space/],
  ['hunter2', /neither JSON nor a connection URL/],
])('the secret %j is refused for its cause, and not shown', (value, cause) => {
  expect(() => kindOf(value)).toThrow(cause);
  expect(() => kindOf(value)).not.toThrow(/hunter2/);
});
