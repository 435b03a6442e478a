import { type ApiError, call } from '../api/client.ts';
import { connection } from '../api/connection.ts';
import { queryClient, useOperation } from '../api/hooks.ts';
import { savedSession, saveSession } from '../api/session.ts';
import { createStore } from '../ui/store.ts';

/** Whether the page was opened by a link whose code the server refused. */
export const linkFailed = createStore(false);

/** Trades a token or a link's code for a session, and keeps only that. */
export async function signIn(bearer: string): Promise<void> {
  saveSession((await call('signIn', {}, undefined, bearer)).session);
  linkFailed.set(false);
  connection.set('up');
  void queryClient.resetQueries();
}

export async function signOut(): Promise<void> {
  await call('signOut', {}).catch(() => undefined);
  saveSession(null);
  connection.set('signed out');
}

export async function signInByLink(): Promise<void> {
  const code = /^#code=([\w-]+)$/.exec(location.hash)?.[1];
  if (code) {
    history.replaceState(null, '', location.pathname + location.search);
    await signIn(code).catch(({ status }: ApiError) => linkFailed.set(status !== 0 && !savedSession()));
  }
  if (!savedSession()) connection.set('signed out');
}

/** The server refuses what such a session would change, so this serves only to disable buttons. */
export const useReadOnly = (): boolean => useOperation('getSession', {}).data?.read_only ?? false;
