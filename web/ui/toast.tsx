import { CircleAlert, CircleCheck, X } from 'lucide-react';
import { createStore, useStore } from './store.ts';

const SHOWN_MS = { success: 4000, danger: 15_000 };
const SHOWN_MAX = 4;

interface Toast {
  id: number;
  message: string;
  tone: keyof typeof SHOWN_MS;
  hint?: string;
}

const toasts = createStore<Toast[]>([]);
let lastId = 0;

const dismiss = (id: number) => toasts.set(toasts.get().filter((one) => one.id !== id));

export function toast(message: string, { tone = 'success', hint }: Partial<Pick<Toast, 'tone' | 'hint'>> = {}): void {
  const id = ++lastId;
  toasts.set([...toasts.get(), { id, message, tone, hint }].slice(-SHOWN_MAX));
  setTimeout(() => dismiss(id), SHOWN_MS[tone]);
}

export function Toasts() {
  return (
    <section className="toasts" aria-label="Messages" aria-live="polite">
      {useStore(toasts).map(({ id, message, tone, hint }) => (
        <div key={id} className="toast" data-tone={tone}>
          {tone === 'danger' ? <CircleAlert /> : <CircleCheck />}
          <div className="grow">
            <p>{message}</p>
            {hint && <p className="muted">{hint}</p>}
          </div>
          <button type="button" className="button ghost small square" aria-label="Dismiss" onClick={() => dismiss(id)}>
            <X />
          </button>
        </div>
      ))}
    </section>
  );
}
