import type { WebhookSinkDefinition } from '../../definition/sink-types/webhook.ts';
import type { Driver } from '../driver.ts';

export const webhook: Driver<WebhookSinkDefinition> = {
  sink: async (definition, context) => new (await import('./webhook-sink.ts')).WebhookSink(definition, context),
};
