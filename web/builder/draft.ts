import { ApiError, call } from '../api/client.ts';
import { createStore, type Store } from '../ui/store.ts';
import { toast } from '../ui/toast.tsx';
import type { Saved, Shelf } from './shelf.ts';
import { type Edit, idOf, type Outline, type Problem } from './types.ts';

const UNDO_STEPS_MAX = 100;
const PAUSE_MS = 150;

export interface DraftState extends Saved {
  /** Of the last text that could be read. */
  outline: Outline | null;
  fault: Problem | null;
  /** The text that `outline` or `fault` is of. */
  read: string | null;
  undone: string[];
  done: string[];
}

/** Edits of one key in a row are one step. */
const stepOf = (edit?: Edit): string | undefined =>
  edit?.kind === 'set' ? `${edit.node && idOf(edit.node)} ${edit.key}` : undefined;

/** The outline as it will be, so that a form shows what was typed into it. */
export function withPending(outline: Outline, pending: readonly Edit[]): Outline {
  const shown = structuredClone(outline);
  for (const edit of pending) {
    const node = shown.nodes.find((one) => edit.node && idOf(one) === idOf(edit.node));
    const fields = edit.node ? node?.fields : shown.settings;
    if (edit.kind === 'rename' && node) node.name = edit.to;
    if (edit.kind === 'set' && fields) fields[edit.key] = edit.value;
  }
  return shown;
}

/** A pipeline's text while it is worked on. The server makes each edit in it, and the browser keeps it until it is deployed. */
export class Draft {
  readonly state: Store<DraftState>;
  readonly #shelf: Shelf;
  #lastStep: string | undefined;
  #pause: ReturnType<typeof setTimeout> | undefined;
  #syncing: Promise<void> = Promise.resolve();
  #isUnsaved = false;

  constructor(shelf: Shelf, base: string) {
    this.#shelf = shelf;
    const saved = shelf.take() ?? { text: base, pending: [], base };
    this.state = createStore<DraftState>({ ...saved, outline: null, fault: null, read: null, done: [], undone: [] });
  }

  type(text: string): void {
    this.#beginStep('typing');
    this.#update({ text });
    this.#syncSoon();
  }

  set(edit: Extract<Edit, { kind: 'set' }>): void {
    const { pending } = this.state.get();
    this.#beginStep(stepOf(edit));
    this.#update({ pending: [...(stepOf(pending.at(-1)) === stepOf(edit) ? pending.slice(0, -1) : pending), edit] });
    this.#syncSoon();
  }

  edit(...edits: Edit[]): Promise<void> {
    this.#beginStep(undefined);
    this.#update({ pending: [...this.state.get().pending, ...edits] });
    return this.sync();
  }

  async step(direction: 'undo' | 'redo'): Promise<void> {
    await this.sync();
    const { text, done, undone } = this.state.get();
    const next = (direction === 'undo' ? done : undone).at(-1);
    if (next === undefined) return;
    this.#lastStep = undefined;
    this.#update({
      text: next,
      pending: [],
      done: direction === 'undo' ? done.slice(0, -1) : [...done, text],
      undone: direction === 'undo' ? [...undone, text] : undone.slice(0, -1),
    });
    await this.sync();
  }

  /** Goes back to the pipeline as it is, or to a blank one. That can be undone. */
  startOver(base: string): void {
    this.#beginStep(undefined);
    this.#update({ text: base, base, pending: [] });
    void this.sync();
  }

  /** A draft without edits has nothing to lose, and goes along with its pipeline. */
  follow(base: string): void {
    const now = this.state.get();
    if (now.base === base || now.text !== now.base || now.pending.length > 0) return;
    this.#update({ text: base, base, done: [], undone: [] });
    void this.sync();
  }

  forget(): void {
    this.#shelf.clear();
  }

  /** Resolves when the text holds all edits and has been read, or the server cannot be reached. */
  sync(): Promise<void> {
    this.#syncing = this.#syncing.then(() => this.#catchUp());
    return this.#syncing;
  }

  async #catchUp(): Promise<void> {
    for (;;) {
      const { text, pending, read, fault } = this.state.get();
      if (text === read && (pending.length === 0 || fault)) return;
      const unsent = () => this.state.get().pending.filter((edit) => !pending.includes(edit));
      try {
        const answer = await call('editDraft', { text, edits: pending });
        // What was typed meanwhile wins, and gets the edits in the next turn.
        if (this.state.get().text !== text) continue;
        const made = answer.outline && { outline: answer.outline, pending: unsent() };
        this.#update({ text: answer.text, read: answer.text, fault: answer.fault, ...made });
      } catch (error) {
        if (!(error instanceof ApiError) || ![400, 413].includes(error.status)) return;
        const { message, hint = null } = error;
        if (pending.length > 0) toast(message, { tone: 'danger', hint: error.hint });
        const fault = { path: [], offset: null, at: 0, line: 1, message, hint };
        this.#update(pending.length > 0 ? { pending: unsent() } : { read: text, fault });
      }
    }
  }

  #syncSoon(): void {
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => void this.sync(), PAUSE_MS);
  }

  #beginStep(step: string | undefined): void {
    const { text, done } = this.state.get();
    if ((step === undefined || step !== this.#lastStep) && done.at(-1) !== text)
      this.#update({ done: [...done.slice(1 - UNDO_STEPS_MAX), text], undone: [] });
    this.#lastStep = step;
  }

  #update(change: Partial<DraftState>): void {
    this.state.set({ ...this.state.get(), ...change });
    const { text, pending, base } = this.state.get();
    try {
      if (text === base && pending.length === 0) this.forget();
      else this.#shelf.put({ text, pending, base });
    } catch {
      if (!this.#isUnsaved)
        toast('The browser has no room to keep this draft.', { tone: 'danger', hint: 'Download it before you leave.' });
      this.#isUnsaved = true;
    }
  }
}
