import { plural } from '../../base/units.ts';
import { Cluster } from './cluster.ts';
import { tryRegistry } from './registry.ts';
import { parseKafkaSecret } from './secret.ts';

export async function tryKafka(name: string, value: string): Promise<string> {
  const access = parseKafkaSecret(name, value);
  const { tls, sasl, registry } = access;
  const cluster = new Cluster(access);
  try {
    const brokers = await cluster.countBrokers();
    if (registry.url) await tryRegistry({ ...registry, url: registry.url });
    const found = `Kafka lets ${sasl?.username ?? 'a client without a login'} in${tls ? ', over TLS' : ''}`;
    const too = registry.url ? ' The schema registry answers too.' : '';
    return `${found}, and has ${plural(brokers, 'broker')}.${too}`;
  } finally {
    cluster.close();
  }
}
