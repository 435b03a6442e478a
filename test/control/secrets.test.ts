import { expect, test } from 'vitest';
import { kindOf, saveSecret } from '../../src/control/secrets/secrets.ts';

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

test.each([
  ['pubsub', /"pubsub" is not supported/, /kafka, sqs and webhook/],
  ['rockset', /"rockset" is not supported/, /clickhouse/],
  ['postgres', /No sink takes/, /Did you mean jdbc/],
  ['kafak', /No sink takes/, /kafka/],
  ['hunter2', /^No sink takes a secret of that "type"/, /^The types are .*jdbc.*httpauth\.$/],
])('a secret of the type %s is not stored', async (type, message, hint) => {
  await expect(saveSecret({}, 'A', JSON.stringify({ type }), null)).rejects.toMatchObject({
    message: expect.stringMatching(message),
    hint: expect.stringMatching(hint),
  });
});
