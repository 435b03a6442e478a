import { build } from './bundle.js';
import { install } from './checkout.js';

install();
await build();
