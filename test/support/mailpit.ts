import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** For `needs`. */
export const withMailpit = { mailpit: findProgram('mailpit') };

/** A mail server for the length of one test. */
export async function startMailpit() {
  const [web, smtp] = (await Promise.all([freePort(), freePort()])).map((port) => `127.0.0.1:${port}`);
  const flags = ['--listen', web, '--smtp', smtp, '--disable-version-check', '--smtp-disable-rdns'];
  const child = spawn(withMailpit.mailpit, flags, { stdio: 'ignore' });
  const ended = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  const get = async (path) => (await fetch(`http://${web}/api/v1/${path}`)).json();
  await eventually({ ended, stderr: '' }, () => get('messages'));
  return {
    url: `smtp://${smtp}`,
    /** Oldest first. */
    async mails() {
      const all = await Promise.all((await get('messages')).messages.map(({ ID }) => get(`message/${ID}`)));
      return all.reverse().map(({ To, Subject, Text }) => ({ to: To[0].Address, subject: Subject, text: Text }));
    },
  };
}
