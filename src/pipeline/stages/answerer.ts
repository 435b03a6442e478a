import type { Misfit } from './fit.ts';

/** A row that has no stored answer. `question` is the row as JSON. */
export interface Question {
  block: number;
  digest: string;
  question: string;
}

/** Gets one question's rows in their stored form, or why there are none. It may throw, to end the asking. */
export type Hear = (question: Question, answer: string[] | Misfit) => void;

/** A handler or a script. */
export interface Answerer {
  /** `questions` are in chain order. Nothing is heard once this has settled, also if it fails. */
  ask(questions: readonly Question[], hear: Hear): Promise<void>;
  close(): void;
}
