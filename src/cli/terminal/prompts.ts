import { critical } from '../../base/errors.ts';

export const isInteractive = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

type Clack = typeof import('@clack/prompts');

/** Asks on stderr, which leaves stdout to the result. Ctrl-C ends the command. */
async function ask<T>(
  question: (clack: Clack, common: { output: NodeJS.WriteStream }) => Promise<T>,
): Promise<Exclude<T, symbol>> {
  const clack = await import('@clack/prompts');
  const answer = await question(clack, { output: process.stderr });
  if (clack.isCancel(answer)) throw critical('Cancelled, and nothing was changed.');
  return answer as Exclude<T, symbol>;
}

export const confirm = (message: string, initialValue = true): Promise<boolean> =>
  ask((clack, common) => clack.confirm({ ...common, message, initialValue }));

export const choose = (message: string, options: { value: string; label?: string }[]): Promise<string> =>
  ask((clack, common) => clack.select({ ...common, message, options }));

export const askText = (message: string, defaultValue?: string): Promise<string> =>
  ask((clack, common) =>
    clack.text({
      ...common,
      message,
      ...(defaultValue === undefined
        ? { validate: (typed) => (typed ? undefined : 'Type something.') }
        : { defaultValue, placeholder: defaultValue }),
    }),
  );

export const askSecret = (message: string): Promise<string> =>
  ask((clack, common) => clack.password({ ...common, message }));

/** `CI=true` agrees to everything, as it does for Goldsky's command line. */
export const isForced = (force: boolean | undefined): boolean => force === true || process.env.CI === 'true';

/** Fails unless the user, at a terminal, says yes. */
export async function requireYes(question: string): Promise<void> {
  if (!isInteractive() || !(await confirm(`${question} Go on?`, false)))
    throw critical(question, { hint: 'Nothing was changed. To go on, add --force.' });
}

/** A value that a flag gives, or else that the user is asked for. */
export async function orAsk(value: string | undefined, flag: string, asking: () => Promise<string>): Promise<string> {
  if (value !== undefined) return value;
  if (!isInteractive())
    throw critical(`${flag} is missing.`, { hint: 'Give it, or run the command at a terminal to be asked for it.' });
  return asking();
}
