import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

/** The paths, from the root, of a folder's files with one of these endings. */
export const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => ending.test(name))
    .map((name) => join(folder, name));

export const PAGES = ['README.md', ...filesIn('docs', /\.md$/)];
export const EXAMPLES = filesIn('examples', /\.yaml$/);
