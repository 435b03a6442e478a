import { createStore } from '../ui/store.ts';

/** How the last call went. */
export const connection = createStore<'up' | 'down' | 'signed out'>('up');
