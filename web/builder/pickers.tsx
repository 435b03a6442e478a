import { Plug, Plus } from 'lucide-react';
import { useState } from 'react';
import { createPortal } from 'react-dom';
import { textOf } from '../../src/base/text.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { ChainDialog } from '../chains/chain-dialog.tsx';
import { SecretDialog } from '../settings/secret-dialog.tsx';
import { Button } from '../ui/button.tsx';
import { Field, Input } from '../ui/field.tsx';
import { ErrorNotice, Notice } from '../ui/states.tsx';
import { useBench } from './context.ts';
import { ChoiceInput, type ValueProps } from './inputs.tsx';
import type { Form } from './types.ts';

export function ChainPicker(props: ValueProps) {
  const chains = useOperation('listChains', {}).data ?? [];
  const [isAdding, setAdding] = useState(false);
  const close = () => setAdding(false);
  return (
    <>
      <div className="builder-entry">
        <ChoiceInput {...props} options={chains.map(({ name }) => name)} unset="Choose a chain" />
        <Button icon={Plus} aria-label="New chain" onClick={() => setAdding(true)}>
          New
        </Button>
      </div>
      {isAdding && createPortal(<ChainDialog onSaved={props.onChange} onClose={close} />, document.body)}
    </>
  );
}

export function SecretPicker({ form, ...props }: ValueProps & { form: Form }) {
  const secrets = useOperation('listSecrets', {}).data ?? [];
  const trial = useAction('testSecret', { quiet: true });
  const [isAdding, setAdding] = useState(false);
  const sink = form.secret_for ?? undefined;
  const types = ['url', ...form.secret_types].map((type) => type.toLowerCase());
  const fitting = secrets.filter(({ type }) => types.includes(type.toLowerCase())).map(({ name }) => name);
  const name = textOf(props.value);
  const isTried = trial.variables?.name === name;
  return (
    <>
      <div className="builder-entry">
        <ChoiceInput {...props} options={fitting} unset="Choose a secret" />
        {name && sink !== 'httpauth' && (
          <Button
            icon={Plug}
            aria-label="Try the secret"
            busy={trial.isPending}
            onClick={() => trial.mutate({ name, sink })}
          >
            Try
          </Button>
        )}
        <Button icon={Plus} aria-label="New secret" onClick={() => setAdding(true)}>
          New
        </Button>
      </div>
      {isTried && trial.data && <Notice tone="success" title={trial.data.found} />}
      {isTried && trial.error && <ErrorNotice error={trial.error} />}
      {isAdding &&
        createPortal(
          <SecretDialog sink={sink} onSaved={props.onChange} onClose={() => setAdding(false)} />,
          document.body,
        )}
    </>
  );
}

/** A value for each variable that the draft names. */
export function VariableInputs() {
  const { check, variables, setVariables } = useBench();
  return check?.variables.map(({ name, is_kept }) => (
    <Field key={name} label={`Variable ${name}`} hint="The server keeps it encrypted, apart from the YAML.">
      <Input
        type="password"
        autoComplete="new-password"
        placeholder={is_kept ? 'Unchanged' : undefined}
        value={Object.hasOwn(variables, name) ? variables[name] : ''}
        onChange={({ target }) => {
          const { [name]: _, ...others } = variables;
          setVariables(target.value ? { ...others, [name]: target.value } : others);
        }}
      />
    </Field>
  ));
}
