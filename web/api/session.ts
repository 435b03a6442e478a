const KEY = 'session';

/** Local storage belongs to one origin. A cookie would also go to every other port of the host. */
export const savedSession = (): string => localStorage.getItem(KEY) ?? '';

export const saveSession = (session: string | null): void =>
  session === null ? localStorage.removeItem(KEY) : localStorage.setItem(KEY, session);
