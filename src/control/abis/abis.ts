import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Definition } from '../../definition/definition.ts';
import type { SecretReader } from '../../definition/variables.ts';
import type { Engine } from '../../engine/engine.ts';
import { abiUsesOf, isUrl } from '../../transforms/abi/uses.ts';
import { UNFETCHED } from '../../transforms/functions/decoding.ts';
import { inDefinition, placed } from '../../transforms/refusal.ts';

type Abis = Definition['abis'];

export interface AbiAccess {
  /** What relative paths are taken from. Without it, no file is read. */
  cwd?: string | undefined;
  /** Without it, nothing is fetched. */
  network?: { variable: SecretReader } | undefined;
  /** Those of the pipeline's last version. */
  kept?: (() => Promise<Abis>) | undefined;
}

/** A URL is fetched once for a pipeline. A file is read each time, while it is there. */
async function obtain(location: string, held: string | undefined, { cwd, network }: AbiAccess): Promise<string> {
  const reading = () => import('./reading.ts');
  if (isUrl(location)) return held ?? (network ? (await reading()).fetchAbi(location, network.variable) : UNFETCHED);
  if (cwd === undefined) return held ?? UNFETCHED;
  const path = resolve(cwd, location);
  return held !== undefined && !existsSync(path) ? held : (await reading()).readAbiFile(path);
}

/** The definition with just the ABIs that it names, so that it plans the same from now on, with no network or file. */
export async function withAbis(definition: Definition, engine: Engine, access: AbiAccess): Promise<Definition> {
  const uses = await abiUsesOf(definition, engine);
  const held = new Map(Object.entries({ ...(uses.length > 0 && (await access.kept?.())), ...definition.abis }));
  const abis = new Map<string, string>();
  for (const { location, path, text, at } of uses) {
    const obtaining = () =>
      obtain(location, held.get(location), access).catch((error: unknown) => {
        throw placed(error, at);
      });
    abis.set(location, abis.get(location) ?? (await inDefinition(path, text, obtaining)));
  }
  return { ...definition, abis: Object.fromEntries(abis) };
}
