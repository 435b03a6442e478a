import { Pause, PencilRuler, Play, RotateCw, Scaling, ShieldCheck, Square, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { addressOf, type View } from '../pipelines/standing.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { Menu } from '../ui/menu.tsx';
import { DeleteDialog, ResizeDialog, RestartDialog } from './action-dialogs.tsx';
import { useCommand, useIsLocked } from './commands.ts';

const DIALOGS = { restart: RestartDialog, resize: ResizeDialog, delete: DeleteDialog };

export function Actions({ view }: { view: View }) {
  const { name, status } = view;
  const [, navigate] = useLocation();
  const [opened, open] = useState<keyof typeof DIALOGS>();
  const disabled = useIsLocked(view);
  const start = useCommand('resumePipeline', 'Starting');
  const pause = useCommand('pausePipeline', 'Pausing');
  const stop = useCommand('stopPipeline', 'Stopping');
  const isActive = status === 'ACTIVE';
  const toggle = isActive ? pause : start;
  const busy = toggle.isPending || view.request !== null;
  const Opened = opened && DIALOGS[opened];
  return (
    <>
      <LinkButton icon={PencilRuler} href={`/builder/${encodeURIComponent(name)}`}>
        Open in builder
      </LinkButton>
      <Button
        variant={isActive ? 'secondary' : 'primary'}
        icon={isActive ? Pause : Play}
        busy={busy}
        disabled={disabled && !busy}
        onClick={() => toggle.mutate({ name })}
      >
        {isActive ? 'Pause' : 'Start'}
      </Button>
      <Menu
        label="More actions"
        items={[
          {
            label: 'Stop',
            icon: Square,
            disabled: disabled || status === 'INACTIVE',
            run: () => stop.mutate({ name }),
          },
          { label: 'Restart…', icon: RotateCw, disabled, run: () => open('restart') },
          { label: 'Resize…', icon: Scaling, disabled, run: () => open('resize') },
          { label: 'Audit…', icon: ShieldCheck, run: () => navigate(addressOf(name, 'audit')) },
          { label: 'Delete…', icon: Trash2, danger: true, disabled, run: () => open('delete') },
        ]}
      />
      {Opened && <Opened view={view} onClose={() => open(undefined)} />}
    </>
  );
}
