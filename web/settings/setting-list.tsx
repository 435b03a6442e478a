import { type FormEvent, useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { Button } from '../ui/button.tsx';
import { Input } from '../ui/field.tsx';
import { Loaded } from '../ui/states.tsx';

type Setting = OutputOf<'listSettings'>[number];

export const ALERT_SETTINGS = ['alert_after', 'smtp_url', 'mail_from'];

function SettingRow({ name, value, meaning }: Setting) {
  const [typed, setTyped] = useState<string>();
  const saving = useAction('setSetting', { quiet: true, done: `Saved ${name}.`, onSuccess: () => setTyped(undefined) });
  // What is shown of a value may lack its password, so only a change is ever sent.
  const isChanged = typed !== undefined && typed !== (value ?? '');
  function submit(event: FormEvent) {
    event.preventDefault();
    if (isChanged) saving.mutate({ name, value: typed.trim() || null });
  }
  return (
    <form className="settings-row" onSubmit={submit}>
      <div>
        <label className="mono" htmlFor={name}>
          <strong>{name}</strong>
        </label>
        <p className="field-hint">{meaning}</p>
      </div>
      <div className="field">
        <div className="settings-value">
          <Input
            id={name}
            placeholder={value === null ? 'Not set' : 'The default'}
            aria-invalid={Boolean(saving.error)}
            value={typed ?? value ?? ''}
            onChange={(event) => {
              setTyped(event.target.value);
              saving.reset();
            }}
          />
          {isChanged && (
            <Button type="submit" variant="primary" busy={saving.isPending}>
              Save
            </Button>
          )}
        </div>
        {saving.error && (
          <p className="field-error" role="alert">
            {saving.error.message} {saving.error.hint}
          </p>
        )}
      </div>
    </form>
  );
}

export function SettingList({ shows }: { shows(name: string): boolean }) {
  return (
    <Loaded query={useOperation('listSettings', {})}>
      {(settings) => settings.filter(({ name }) => shows(name)).map((one) => <SettingRow key={one.name} {...one} />)}
    </Loaded>
  );
}
