import { Check, Copy, LoaderCircle, type LucideIcon } from 'lucide-react';
import { type ComponentProps, type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { classes } from './format.ts';
import { toast } from './toast.tsx';

const COPIED_MS = 1500;

interface Look {
  variant?: 'primary' | 'secondary' | 'ghost' | 'danger';
  small?: boolean;
  icon?: LucideIcon;
}

export type ButtonProps = Look & ComponentProps<'button'> & { busy?: boolean };

export function Button({ variant = 'secondary', small, icon, busy, className, children, ...rest }: ButtonProps) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      {...rest}
      className={classes('button', variant, small && 'small', !children && 'square', className)}
      // A button that is disabled would lose the focus.
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : rest.onClick}
    >
      {Icon && <Icon className={busy ? 'spin' : undefined} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { label: string; icon: LucideIcon }) {
  return <Button variant="ghost" aria-label={label} title={label} {...rest} />;
}

type LinkButtonProps = Look & { href: string; children: ReactNode };

export function LinkButton({ variant = 'secondary', small, icon: Icon, href, children }: LinkButtonProps) {
  return (
    <Link href={href} className={classes('button', variant, small && 'small')}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

export function CopyButton({ text, label = 'Copy' }: { text: string; label?: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), COPIED_MS);
    } catch {
      toast('The browser does not let this page copy.', { tone: 'danger', hint: 'Select the text, and copy it.' });
    }
  }
  return <IconButton small label={copied ? 'Copied' : label} icon={copied ? Check : Copy} onClick={copy} />;
}

/** A command or a value, with a button that copies it. */
export function Snippet({ text }: { text: string }) {
  return (
    <div className="snippet">
      <code>{text}</code>
      <CopyButton text={text} />
    </div>
  );
}
