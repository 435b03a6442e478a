import { capitalized } from '../ui/labels.ts';

/** Messages about a key are written to follow its name. */
export const sentence = (message: string): string =>
  `${capitalized(message.replace(/^(?=is |must )/, 'this ')).replace(/\.$/, '')}.`;

/** The schemas' own words speak of the command line's environment and folder. */
export const forBuilder = (hint: string): string =>
  hint
    .replace(/: MY_DB stands for \w+/, ', which the server keeps encrypted')
    .replace(/(variables?) of the environment/, (_, word) => `${word}, as \${NAME}`)
    .replace('the current folder', "the server's folder");
