import { Hourglass, ShieldCheck, Wrench } from 'lucide-react';
import { useState } from 'react';
import { useAction, useOperation } from '../api/hooks.ts';
import type { View } from '../pipelines/standing.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, ErrorNotice, Loaded, Notice } from '../ui/states.tsx';
import { SinkReport } from './audit-report.tsx';

const RUNNING_MS = 1000;

export function Audit({ view: { name } }: { view: View }) {
  const [isAsking, setAsking] = useState(false);
  const audit = useOperation('auditStatus', { name }, { everyMs: (last) => last?.status === 'running' && RUNNING_MS });
  const [start, cancel] = [useAction('startAudit'), useAction('cancelAudit')];
  const disabled = useReadOnly();
  const isRunning = audit.data?.status === 'running';
  const isFaulty = audit.data?.report?.sinks.some(({ outcome }) => outcome === 'faulty');
  const startButton = (
    <Button
      icon={ShieldCheck}
      busy={start.isPending || isRunning}
      disabled={disabled}
      onClick={() => start.mutate({ name })}
    >
      Run an audit
    </Button>
  );
  const purpose = 'An audit compares each row of the pipeline’s tables with the chain. The pipeline can keep running.';
  if (audit.error?.status === 404)
    return (
      <Card>
        <Empty icon={ShieldCheck} title="No audit since the server started" actions={startButton}>
          {purpose}
        </Empty>
      </Card>
    );

  const cancelButton = (
    <Button small busy={cancel.isPending} disabled={disabled} onClick={() => cancel.mutate({ name })}>
      Cancel audit
    </Button>
  );
  return (
    <Loaded query={audit}>
      {({ progress, report, error }) => (
        <>
          <div className="row spread">
            <p className="muted">{purpose}</p>
            <div className="row">
              {startButton}
              {isFaulty && (
                <Button variant="primary" icon={Wrench} disabled={disabled} onClick={() => setAsking(true)}>
                  Repair…
                </Button>
              )}
            </div>
          </div>
          {isRunning && (
            <Notice tone="accent" icon={Hourglass} title="Auditing" actions={cancelButton}>
              {progress}
            </Notice>
          )}
          {error && <ErrorNotice error={error} />}
          {report?.sinks.map((sink) => (
            <SinkReport key={sink.sink} report={sink} />
          ))}
          {isAsking && (
            <Confirm
              verb="Repair"
              subject={`the tables of ${name}`}
              operation="startAudit"
              input={{ name, repair: true }}
              onClose={() => setAsking(false)}
            >
              Missing and changed rows are written as the chain has them. Extra rows are deleted from a table that is
              the pipeline’s own.
            </Confirm>
          )}
        </>
      )}
    </Loaded>
  );
}
