import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { realPostgres } from '../support/postgres.ts';
import { rpcProxy } from '../support/rpc-proxy.ts';
import { logsPipeline, useScenes } from '../support/scene.ts';
import { needs } from '../support/skip.ts';

const KEY = 'k3y0f7h3pr0v1d3r';
const PASSWORD = 'n0t-th3-pa55w0rd';

needs(withAnvil).describe('a mistake in the set-up is named, and nothing secret is shown', () => {
  const newScene = useScenes();

  /** Runs with a key in each part of the node's URL, after `spoil` has had its way with the variables. */
  async function refusal(spoil, chainOptions) {
    const { chain, space, database } = await newScene(chainOptions);
    await chain.mine(3);
    const { url } = await rpcProxy(chain.url, { sockets: false });
    space.env.CHAINMIRROR_RPC_BASE = `${url.replace('//', `//user:${KEY}@`)}/v2/${KEY}?apikey=${KEY}`;
    await spoil(space.env, database);
    const { code, stdout, stderr } = await space.run('run', space.write(logsPipeline({ end_block: 3 })));
    expect(code, stderr).toBe(1);
    expect(stdout).toBe('');
    expect(stderr).not.toMatch(/^\s+at |CHAINMIRROR_DEBUG/m);
    for (const secret of [KEY, PASSWORD]) expect(stderr).not.toContain(secret);
    return stderr;
  }

  test('an endpoint of another chain', async () => {
    expect(await refusal(() => undefined, { chainId: 1 })).toContain(
      'serves chain id 1 (ethereum), but base has id 8453',
    );
  });

  test('no endpoint', async () => {
    const message = await refusal((env) => delete env.CHAINMIRROR_RPC_BASE);
    expect(message).toMatch(/Chain base has no endpoint.*before .*"server start": export CHAINMIRROR_RPC_BASE=/s);
  });

  test('an endpoint that is no URL', async () => {
    const message = await refusal((env) => Object.assign(env, { CHAINMIRROR_RPC_BASE: `node.invalid/v2/${KEY}` }));
    expect(message).toContain('Endpoint 1 of CHAINMIRROR_RPC_BASE is not a URL');
  });

  test('no secret', async () => {
    const message = await refusal((env) => delete env.CHAINMIRROR_SECRET_DATABASE);
    expect(message).toMatch(/no secret named DATABASE.*before .*"server start": export CHAINMIRROR_SECRET_DATABASE=/s);
  });

  needs(realPostgres).test('a wrong password', async () => {
    const message = await refusal(async (env, database) => {
      await database.query("CREATE ROLE writer LOGIN PASSWORD 'right'");
      env.CHAINMIRROR_SECRET_DATABASE = Object.assign(new URL(database.url), {
        username: 'writer',
        password: PASSWORD,
      }).href;
    });
    expect(message).toMatch(/Sink database.*password/s);
  });
});
