import './sign-in.css';
import { LogOut } from 'lucide-react';
import { useOperation } from '../api/hooks.ts';
import { IconButton } from '../ui/button.tsx';
import { signOut } from './signing.ts';

export function Account() {
  const { data } = useOperation('getSession', {});
  return (
    <div className="account">
      {data && (
        <p className="grow minor">
          <strong>{data.name ?? 'Owner'}</strong>
          <span className="field-hint">{data.read_only ? 'Read-only' : 'Full access'}</span>
        </p>
      )}
      <IconButton label="Sign out" icon={LogOut} onClick={signOut} />
    </div>
  );
}
