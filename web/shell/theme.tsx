import { Monitor, Moon, Sun } from 'lucide-react';
import { createStore, useStore } from '../ui/store.ts';
import { Segmented } from '../ui/tabs.tsx';

const KEY = 'chainmirror-theme';
const ICONS = { system: Monitor, light: Sun, dark: Moon };
const OPTIONS = Object.entries(ICONS).map(([id, Icon]) => ({
  id,
  label: (
    <>
      <Icon />
      <span className="unseen">{id}</span>
    </>
  ),
}));

const chosen = createStore(localStorage.getItem(KEY) ?? 'system');
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

/** For what is drawn on a canvas, and so must be drawn again. */
export const shownTheme = createStore<'light' | 'dark'>('light');

function show(): void {
  const isDark = chosen.get() === 'system' ? systemIsDark.matches : chosen.get() === 'dark';
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  shownTheme.set(isDark ? 'dark' : 'light');
}
show();
chosen.subscribe(show);
systemIsDark.addEventListener('change', show);

export function ThemeSwitch() {
  function choose(theme: string) {
    localStorage.setItem(KEY, theme);
    chosen.set(theme);
  }
  return <Segmented label="Theme" options={OPTIONS} value={useStore(chosen)} onChange={choose} />;
}
