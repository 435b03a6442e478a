import { RotateCw, Unplug } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { Button } from '../ui/button.tsx';
import { Empty } from '../ui/states.tsx';

/** Catches a page that cannot be drawn, as when its code went with an upgrade of the server. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    if (!this.state.error) return this.props.children;
    const reload = (
      <Button icon={RotateCw} onClick={() => location.reload()}>
        Reload
      </Button>
    );
    return (
      <Empty icon={Unplug} title="This page could not be shown" actions={reload}>
        {this.state.error.message}
      </Empty>
    );
  }
}
