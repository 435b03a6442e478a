import './sign-in.css';
import { useMutation } from '@tanstack/react-query';
import { type FormEvent, useState } from 'react';
import type { ApiError } from '../api/client.ts';
import logo from '../shell/logo.svg';
import { Button, Snippet } from '../ui/button.tsx';
import { Field, Input } from '../ui/field.tsx';
import { ErrorNotice, Notice } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { linkFailed, signIn } from './signing.ts';

export default function SignIn() {
  const [token, setToken] = useState('');
  const { mutate, error, isPending } = useMutation<void, ApiError, string>({ mutationFn: signIn, gcTime: 0 });
  const isUnknown = error?.status === 401;
  function submit(event: FormEvent) {
    event.preventDefault();
    // A header can hold no other characters, and neither can a token.
    mutate(encodeURIComponent(token.trim()));
  }
  return (
    <main className="sign-in">
      <title>Sign in · Chainmirror</title>
      <img src={logo} alt="" width={40} height={40} />
      <h1>Sign in to Chainmirror</h1>
      <div className="card stack">
        {useStore(linkFailed) && <Notice tone="warning" title="That link has expired, or has been used." />}
        <div className="field">
          <h2>From a terminal</h2>
          <Snippet text="chainmirror dashboard" />
          <p className="field-hint">It opens this page, signed in.</p>
        </div>
        <p className="sign-in-or">or</p>
        <form className="stack" onSubmit={submit}>
          <Field
            label="Token"
            hint="Whoever runs the server can make you one, under Settings."
            error={isUnknown && 'The server does not know this token. It may have been revoked.'}
          >
            <Input type="password" required value={token} onChange={(event) => setToken(event.target.value)} />
          </Field>
          {error && !isUnknown && <ErrorNotice error={error} />}
          <Button type="submit" variant="primary" busy={isPending}>
            Sign in
          </Button>
        </form>
      </div>
    </main>
  );
}
