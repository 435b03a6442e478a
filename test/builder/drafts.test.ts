import { describe, expect, test } from 'vitest';
import { maskedUrl } from '../../src/control/secrets/masked-urls.ts';
import { sinkFields } from '../../web/builder/starters.ts';
import { useServers } from '../support/served.ts';
import { commandsIn, startWebhook } from '../support/server.ts';

const draft = (transforms, sinks = 'out: { type: blackhole, from: transfers }') => `name: draft
apiVersion: 3
sources:
  transfers: { dataset_name: base.erc20_transfers }
transforms:
  ${transforms}
sinks:
  ${sinks}
`;

describe("the builder's operations", () => {
  const setUp = useServers();

  test('find each problem of a draft at its line, and preview what is sound, whatever a query does', async () => {
    const { server, chain } = await setUp(1);
    const text = draft(
      `good: { sql: 'SELECT id, amount - 1 AS less FROM transfers' }
  typo:
    sql: |
      SELECT id,
        amont FROM transfers
  after: { sql: SELECT * FROM typo }
  keyless: { sql: SELECT amount FROM transfers }
  greedy: { sql: "SELECT id, repeat(id, 12000) AS a, repeat(sender, 23000) AS b, repeat(recipient, 23000) AS c FROM transfers" }
  endless: { sql: "SELECT id, levenshtein(repeat(id, 5000), repeat(sender, 5000)) AS far FROM transfers" }`,
      `one: { type: print, from: keyless }
  two: { type: postgres, from: good, secret_name: NONE, schema: public, table: t }
  three: { type: postgres, from: good }`,
    );
    const { problems, columns } = await server.call('checkDraft', { text });
    expect(problems.map(({ line, path }) => `${line} ${path.join('.')}`)).toEqual([
      '10 transforms.typo.sql',
      '12 transforms.keyless.primary_key',
      '17 sinks.two.secret_name',
      '18 sinks.three.secret_name',
      '18 sinks.three.schema',
      '18 sinks.three.table',
    ]);
    expect(text.slice(problems[0].at)).toMatch(/^amont/);
    expect(columns.map(({ node }) => node)).toEqual(['transfers', 'good', 'keyless', 'greedy', 'endless']);

    const preview = (name, more) =>
      server.call('previewDraft', { text, node: { section: 'transforms', name }, blocks: 1000, limit: 500, ...more });
    const lessened = chain.transfers().map(({ id, amount }) => ({ id, less: String(BigInt(amount) - 1n) }));
    expect(await preview('good')).toMatchObject({ error: null, rows: lessened.slice(0, 500) });
    await expect(preview('after')).rejects.toThrow('amont');
    await expect(preview('endless', { seconds: 1 })).rejects.toThrow('The trial was stopped. It took over');
    await expect(preview('greedy')).rejects.toThrow(/too much memory/);
    expect((await preview('good')).total).toBe(lessened.length);

    const broken = `${text}  four: [`;
    expect(
      await server.call('editDraft', { text: broken, edits: [{ kind: 'set', node: null, key: 'name', value: 'x' }] }),
    ).toMatchObject({ text: broken, outline: null, fault: { line: 19 } });
  });

  test('accept the form of each sink, once what it asks for is filled in', async () => {
    const { server } = await setUp(3);
    const forms = (await server.call('draftParts')).forms.filter((form) => form.section === 'sinks' && !form.is_alias);
    const typed = {
      webhook: { url: 'https://hooks.invalid/a' },
      file: { path: 's3://chain/rows' },
      s3_sink: { bucket: 'chain' },
      sqs: { queue_url: 'https://sqs.invalid/123456789012/rows' },
      postgres_aggregate: { group_by: { sender: {} }, aggregate: { sent: { fn: 'sum', from: 'amount' } } },
    };
    const kinds = (await server.call('listSecretKinds')).filter(({ sink }) => sink !== 'httpauth');
    for (const { sink, form } of kinds) await server.call('createSecret', { name: sink, value: form });
    const secrets = await server.call('listSecrets');
    const edits = forms.map((form) => {
      const secret = secrets.find(({ name }) => name.toLowerCase() === form.secret_for);
      if (secret) expect(['url', ...form.secret_types], form.type).toContain(secret.type);
      const fields = {
        ...sinkFields(form, 'transfers', 'my-pipeline'),
        ...typed[form.type],
        secret_name: secret?.name,
      };
      return { kind: 'add', node: { section: 'sinks', name: form.type }, fields };
    });
    const { text } = await server.call('editDraft', { text: draft(''), edits });
    expect(forms.length).toBeGreaterThan(10);
    expect((await server.call('checkDraft', { text })).problems).toEqual([]);
  });

  test('open a pipeline with its comments and no credential, and deploy it again with both', async () => {
    const { server, space } = await setUp(2);
    const hook = await startWebhook('/hook?key=SECRET1');
    const file = `# Why this is here.
name: hooks
status: INACTIVE
restart: true
description: A note
definition:
  sources:
    - referenceName: base.blocks # the legacy dialect
      type: dataset
  sinks:
    - referenceName: hook
      type: webhook
      sourceStreamName: base.blocks
      url: ${hook.url}
      headers:
        Authorization: Bearer SECRET2 # ours
        X-Tenant: \${TENANT}
`;
    space.env.TENANT = 'SECRET3';
    const { apply, ok } = commandsIn(space);
    await apply(file, '--force');
    await ok('pipeline', 'resize', 'hooks', 'm');
    const { text } = await server.call('pipelineText', { name: 'hooks' });
    const masked = file.replace(hook.url, `"${maskedUrl(hook.url, true)}"`).replace('Bearer SECRET2', '"***"');
    expect(text).toBe(`${masked.replace('restart: true\n', '')}resource_size: m\n`);

    const edits = [
      { kind: 'rename', node: { section: 'sinks', name: 'hook' }, to: 'renamed' },
      { kind: 'set', node: null, key: 'description', value: null },
    ];
    const given = { text: (await server.call('editDraft', { text, edits })).text, pipeline: 'hooks' };
    expect(await server.call('checkDraft', given)).toMatchObject({
      problems: [],
      variables: [{ name: 'TENANT', is_kept: true }],
    });
    await expect(server.call('deployDraft', { text: given.text })).rejects.toThrow('exists already');
    const deploy = (force) => server.call('deployDraft', { ...given, status: 'ACTIVE', force });
    expect(await deploy(false)).toMatchObject({
      outcome: 'needs confirmation',
      question: expect.stringContaining('whole history'),
    });
    await deploy(true);
    await server.until(() => expect(hook.posts).not.toEqual([]));
    expect(hook.requests[0]).toMatchObject({
      url: '/hook?key=SECRET1',
      headers: { authorization: 'Bearer SECRET2', 'x-tenant': 'SECRET3' },
    });
    expect((await server.call('pipelineText', { name: 'hooks' })).text).toBe(given.text.replace('INACTIVE', 'ACTIVE'));
  });
});
